import java.util.AbstractQueue;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Knows when a pool is at rest. It makes the pool's threads and forwards to its queue, and changes
 * what neither does. One monitor guards all its notes, so it sees them at one instant.
 */
final class Workers implements ThreadFactory {
    private enum Activity { MOVING, AT_GATE, IDLE }

    private final List<Worker> alive = new ArrayList<>();
    /** Tasks that went into the queue, and whose taker has not yet come back with them. */
    private int inTransit;

    final class Worker extends Thread {
        private Activity activity = Activity.MOVING;

        private Worker(Runnable body) {
            super(body);
            setDaemon(true);
        }

        @Override public void run() {
            try {
                super.run();
            } catch (Rig.Failure planned) {
                // The script asked for it, and the pool has already replaced this thread.
            } finally {
                synchronized (Workers.this) { alive.remove(this); }
            }
        }

        @Override public void interrupt() {
            synchronized (Workers.this) {
                if (activity == Activity.IDLE) activity = Activity.MOVING;
                super.interrupt();
            }
        }

        void reachGate() { note(Activity.AT_GATE); }

        void leaveGate() { note(Activity.MOVING); }

        private void note(Activity next) {
            synchronized (Workers.this) { activity = next; }
        }

        private boolean rests() {
            // A SynchronousQueue accepts a task only once its taker is really waiting.
            boolean parked = getState() != State.RUNNABLE && LockSupport.getBlocker(this) != null;
            return activity == Activity.AT_GATE || activity == Activity.IDLE && inTransit == 0 && parked;
        }
    }

    @Override public synchronized Thread newThread(Runnable body) {
        Worker worker = new Worker(body);
        alive.add(worker);
        return worker;
    }

    /** Returns once no thread of the pool can move until the script's next step. */
    void settle() {
        long start = System.nanoTime();
        while (!atRest()) {
            if (System.nanoTime() - start > TimeUnit.MINUTES.toNanos(1)) {
                throw new AssertionError("the pool did not come to rest");
            }
            LockSupport.parkNanos(50_000);
        }
    }

    private synchronized boolean atRest() { return alive.stream().allMatch(Worker::rests); }

    private synchronized void count(int tasks) { inTransit += tasks; }

    private interface Wait { Runnable get() throws InterruptedException; }

    private Runnable await(boolean forever, Wait wait) throws InterruptedException {
        Worker worker = (Worker) Thread.currentThread();
        synchronized (this) {
            if (forever && !worker.isInterrupted()) worker.activity = Activity.IDLE;
        }
        Runnable task = null;
        try {
            return task = wait.get();
        } finally {
            synchronized (this) {
                worker.activity = Activity.MOVING;
                if (task != null) inTransit--;
            }
        }
    }

    /** `queue`, with notes taken of the calls that a pool and its policies make. */
    BlockingQueue<Runnable> watch(BlockingQueue<Runnable> queue) {
        class Watched extends AbstractQueue<Runnable> implements BlockingQueue<Runnable> {
            @Override public boolean offer(Runnable task) {
                boolean added = queue.offer(task);
                if (added) count(1);
                return added;
            }

            @Override public Runnable poll() {
                Runnable task = queue.poll();
                if (task != null) count(-1);
                return task;
            }

            @Override public boolean remove(Object task) {
                boolean removed = queue.remove(task);
                if (removed) count(-1);
                return removed;
            }

            @Override public int drainTo(Collection<? super Runnable> out, int most) {
                int drained = queue.drainTo(out, most);
                count(-drained);
                return drained;
            }

            @Override public Runnable take() throws InterruptedException { return await(true, queue::take); }

            @Override public Runnable poll(long time, TimeUnit unit) throws InterruptedException {
                return await(unit.toNanos(time) == Rig.NEVER, () -> queue.poll(time, unit));
            }

            @Override public int drainTo(Collection<? super Runnable> out) { return drainTo(out, Integer.MAX_VALUE); }
            @Override public int size() { return queue.size(); }
            @Override public int remainingCapacity() { return queue.remainingCapacity(); }
            @Override public Runnable peek() { return queue.peek(); }
            @Override public Iterator<Runnable> iterator() { return queue.iterator(); }
            @Override public void put(Runnable task) { throw new UnsupportedOperationException(); }
            @Override public boolean offer(Runnable task, long time, TimeUnit unit) {
                throw new UnsupportedOperationException();
            }
        }
        return new Watched();
    }
}
