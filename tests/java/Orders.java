import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

/**
 * Prints the order in which Java starts delayed tasks, and tasks with priorities, under seeded
 * scripts. README.md explains the lines.
 */
final class Orders {
    private static final List<String> LEVELS = List.of("high", "normal", "low");
    /** In turn, so that any 8 seeds in a row try each with delays and with priorities. */
    private static final List<String> ENDINGS = List.of("none", "shutdown", "shutdown-cancelling", "shutdown-now");
    /** Delays are 0 to this many units, or never. */
    private static final int LONGEST = 3;
    /** A periodic task cancels itself after so many runs. */
    private static final int RUNS = 3;

    private final Random random;
    private final long unit;
    private final boolean timed;
    private final String ending;
    private final ThreadPoolExecutor pool;
    private final List<String> steps = new ArrayList<>();
    private final List<Future<?>> futures = new CopyOnWriteArrayList<>();
    private final List<Integer> started = new CopyOnWriteArrayList<>();
    private boolean hasPeriodic;

    /** What Java's users write to get priorities with FIFO order inside a level. */
    private final class Ranked extends FutureTask<Void> implements Comparable<Ranked> {
        private final int level;
        private final int id;

        Ranked(int level, int id) {
            super(() -> started.add(id), null);
            this.level = level;
            this.id = id;
        }

        @Override public int compareTo(Ranked other) {
            return level != other.level ? level - other.level : id - other.id;
        }
    }

    public static void main(String[] args) throws InterruptedException {
        if (args.length != 2) throw new IllegalArgumentException("usage: Orders FIRST_SEED SCRIPTS");
        long first = Long.parseLong(args[0]);
        for (long seed = first; seed < first + Long.parseLong(args[1]); seed++) {
            String line = null;
            for (long unit = 10_000_000; line == null; unit *= 2) line = new Orders(seed, unit).script();
            System.out.print(seed + "|" + line + "\n");
        }
    }

    private Orders(long seed, long unit) {
        random = new Random(seed * 0x9E3779B97F4A7C15L);
        this.unit = unit;
        timed = seed % 2 == 0;
        ending = ENDINGS.get(Math.floorMod(seed / 2, ENDINGS.size()));
        if (timed) {
            var timers = new ScheduledThreadPoolExecutor(1);
            timers.setExecuteExistingDelayedTasksAfterShutdownPolicy(!ending.equals("shutdown-cancelling"));
            pool = timers;
        } else {
            pool = new ThreadPoolExecutor(1, 1, 0, NANOSECONDS, new PriorityBlockingQueue<>());
        }
    }

    /** Null if the steps took a whole unit, since the order then depends on when each was made. */
    private String script() throws InterruptedException {
        Semaphore arrived = new Semaphore(0);
        Semaphore gate = new Semaphore(0);
        pool.execute(() -> {
            arrived.release();
            gate.acquireUninterruptibly();
        });
        arrived.acquire();
        long began = System.nanoTime();
        for (int left = 4 + random.nextInt(timed ? 10 : 70); left > 0; left--) step();
        List<Integer> returned = end();
        long ended = System.nanoTime();
        if (timed) await(() -> System.nanoTime() - ended > LONGEST * unit);
        gate.release();

        await(() -> futures.stream().allMatch(future -> future.isDone() || isNever(future)));
        int pending = pool.getQueue().size();
        boolean terminated = pool.isShutdown() && pending == 0 && pool.awaitTermination(1, MINUTES);
        pool.shutdownNow();
        if (timed && ended - began >= unit) return null;
        return String.join("|", Rig.words(steps), ending, Rig.words(returned), Rig.words(started),
            pending + (terminated ? " terminated" : " alive"));
    }

    private void step() {
        int id = futures.size();
        if (id > 0 && random.nextInt(6) == 0) {
            int victim = random.nextInt(id);
            pool.remove((Runnable) futures.get(victim));
            futures.get(victim).cancel(false);
            steps.add("cancel:" + victim);
        } else if (pool instanceof ScheduledThreadPoolExecutor timers) {
            futures.add(schedule(timers, id));
        } else {
            // Mostly high, so that a lower level is sometimes passed over for long.
            int level = Math.max(0, random.nextInt(7) - 4);
            Ranked task = new Ranked(level, id);
            futures.add(task);
            pool.execute(task);
            steps.add("execute:" + LEVELS.get(level));
        }
    }

    private Future<?> schedule(ScheduledThreadPoolExecutor timers, int id) {
        int units = random.nextInt(LONGEST + 1);
        Runnable once = () -> started.add(id);
        Runnable periodic = () -> {
            once.run();
            if (Collections.frequency(started, id) == RUNS) futures.get(id).cancel(false);
        };
        // The later runs of two periodic tasks would have no one order.
        int kind = random.nextInt(hasPeriodic ? 9 : 12);
        hasPeriodic |= kind >= 9;
        steps.add(kind == 0 ? "once:never" : (kind < 9 ? "once:" : kind < 11 ? "rate:" : "delay:") + units);
        return switch (kind) {
            case 0 -> timers.schedule(once, Rig.NEVER, NANOSECONDS);
            case 9, 10 -> timers.scheduleAtFixedRate(periodic, units * unit, unit, NANOSECONDS);
            case 11 -> timers.scheduleWithFixedDelay(periodic, units * unit, unit, NANOSECONDS);
            default -> timers.schedule(once, units * unit, NANOSECONDS);
        };
    }

    /** Returns the tasks that were handed back. */
    private List<Integer> end() {
        if (!ending.equals("shutdown-now")) {
            if (!ending.equals("none")) pool.shutdown();
            return List.of();
        }
        List<Runnable> tasks = new ArrayList<>(pool.shutdownNow());
        // Those that are not yet due come in the order of Java's heap.
        tasks.sort(null);
        tasks.forEach(task -> ((Future<?>) task).cancel(false));
        return tasks.stream().map(futures::indexOf).toList();
    }

    private static boolean isNever(Future<?> future) {
        return future instanceof Delayed delayed && delayed.getDelay(NANOSECONDS) > Rig.NEVER / 2;
    }

    private static void await(java.util.function.BooleanSupplier condition) {
        while (!condition.getAsBoolean()) LockSupport.parkNanos(1_000_000);
    }
}
