import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.stream.Collectors.joining;

import java.util.*;
import java.util.concurrent.*;

/** A real ThreadPoolExecutor whose tasks wait at gates. Each step returns the pool's answer. */
final class Rig {
    /** A keep-alive time that no script outlasts. */
    static final long NEVER = TimeUnit.DAYS.toNanos(365);

    /** What a task throws when the script tells it to fail. */
    static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    final ThreadPoolExecutor pool;
    private final Workers workers = new Workers();
    private final Thread caller = Thread.currentThread();
    private final Map<Object, Integer> ids = new IdentityHashMap<>();
    private final SortedMap<Integer, Job> running = new ConcurrentSkipListMap<>();
    private final SortedMap<Integer, Future<?>> futures = new TreeMap<>();
    /** What became of the offered task, if the caller ran it or the custom handler saw it. */
    private String fate;
    private int offered;

    private final class Job implements Runnable {
        final int id;
        final Semaphore gate = new Semaphore(0);
        Workers.Worker worker;
        boolean fails;
        boolean interrupted;

        Job(int id) { this.id = id; }

        @Override public void run() {
            if (Thread.currentThread() == caller) {
                fate = "caller-ran";
                return;
            }
            worker = (Workers.Worker) Thread.currentThread();
            running.put(id, this);
            worker.reachGate();
            gate.acquireUninterruptibly();
            interrupted = worker.isInterrupted();
            running.remove(id);
            if (fails) throw new Failure();
        }
    }

    Rig(int core, int max, String queue, String policy) {
        BlockingQueue<Runnable> tasks = switch (queue) {
            case "handoff" -> new SynchronousQueue<>();
            case "unbounded" -> new LinkedBlockingQueue<>();
            default -> new ArrayBlockingQueue<>(Integer.parseInt(queue));
        };
        RejectedExecutionHandler handler = switch (policy) {
            case "abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "caller-runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
            case "discard" -> new ThreadPoolExecutor.DiscardPolicy();
            case "discard-oldest" -> new ThreadPoolExecutor.DiscardOldestPolicy();
            case "custom" -> (task, executor) -> handleEvenTasks();
            default -> throw new IllegalArgumentException("no policy " + policy);
        };
        pool = new ThreadPoolExecutor(core, max, NEVER, NANOSECONDS, workers.watch(tasks), workers, handler);
    }

    private void handleEvenTasks() {
        fate = offered % 2 == 0 ? "handled" : "declined";
        if (offered % 2 != 0) throw new RejectedExecutionException();
    }

    /** `execute`, or `submit` if the task is to have a future. */
    String offer(int id, boolean withFuture) {
        List<Integer> unplaced = new ArrayList<>(queued());
        unplaced.add(id);
        Job job = new Job(id);
        ids.put(job, id);
        offered = id;
        fate = null;
        try {
            if (withFuture) {
                Future<?> future = pool.submit(job);
                ids.put(future, id);
                // After a shutdown ctlpool gives no handle, so no later step may ask for one.
                if (!pool.isShutdown()) futures.put(id, future);
            } else {
                pool.execute(job);
            }
        } catch (RejectedExecutionException rejected) {
            return fate != null ? fate : pool.isShutdown() ? "shut-down" : "saturated";
        } catch (StackOverflowError overflow) {
            return "stack-overflow";
        }
        if (fate != null) return fate;
        workers.settle();
        unplaced.removeAll(queued());
        unplaced.removeAll(running());
        return unplaced.isEmpty() ? "ok" : "dropped " + words(unplaced);
    }

    /** Opens a running task's gate, and says whether the task had been interrupted. */
    String finish(int id, boolean fails) {
        Job job = running.get(id);
        job.fails = fails;
        job.worker.leaveGate();
        job.gate.release();
        workers.settle();
        return job.interrupted ? "interrupted" : "ok";
    }

    /** What ctlpool's `cancel` means in Java: only a task that waits, and its place is freed. */
    String cancel(int id) {
        Future<?> future = futures.get(id);
        return String.valueOf(pool.remove((Runnable) future) && future.cancel(false));
    }

    /** Asks for the result of a task that the pool no longer has. */
    String join(int id) {
        try {
            futures.remove(id).get(0, NANOSECONDS);
            return "returned";
        } catch (ExecutionException failed) {
            return "threw";
        } catch (CancellationException cancelled) {
            return "cancelled";
        } catch (TimeoutException pending) {
            return "never";
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    String shutdownNow() {
        return ("drained " + words(pool.shutdownNow().stream().map(ids::get).toList())).trim();
    }

    /** Makes a call that may refuse its argument. */
    static String attempt(Runnable call) {
        try {
            call.run();
            return "ok";
        } catch (IllegalArgumentException refused) {
            return "refused";
        }
    }

    List<Integer> running() { return List.copyOf(running.keySet()); }

    private List<Integer> queued() { return pool.getQueue().stream().map(ids::get).toList(); }

    /** The tasks with a future that the pool still has, or those that it no longer has. */
    List<Integer> withFuture(boolean inPool) {
        List<Integer> queued = queued();
        return futures.keySet().stream()
            .filter(id -> inPool == (queued.contains(id) || running.containsKey(id)))
            .toList();
    }

    /** The pool, once it is at rest. */
    String observe() {
        workers.settle();
        String state = pool.isTerminated() ? "T" : pool.isShutdown() ? "S" : "R";
        List<?> figures = List.of(
            pool.getPoolSize(), pool.getActiveCount(), pool.getQueue().size(),
            pool.getLargestPoolSize(), pool.getCompletedTaskCount());
        return state + "|" + words(figures) + "|" + words(running());
    }

    static String words(List<?> items) {
        return items.stream().map(String::valueOf).collect(joining(" "));
    }
}
