import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/**
 * Fault D: DiscardOldestPolicy takes the last task after a shutdown, and the pool never terminates.
 *
 * <p>Customised: an ArrayBlockingQueue is slow to begin a poll and a take.
 */
final class FaultD {
    public static void main(String[] args) throws InterruptedException {
        var beforePoll = new Schedule.Pause();
        var beforeTake = new Schedule.Pause();
        @SuppressWarnings("serial")
        var queue = new ArrayBlockingQueue<Runnable>(1) {
            @Override public Runnable poll() {
                beforePoll.hold();
                return super.poll();
            }

            @Override public Runnable take() throws InterruptedException {
                beforeTake.hold();
                return super.take();
            }
        };
        var pool = new ThreadPoolExecutor(
            1, 1, 0, TimeUnit.SECONDS, queue, new ThreadPoolExecutor.DiscardOldestPolicy());

        // The worker is busy and the queue is full. X's policy has seen the pool running.
        var inTask = new Schedule.Pause();
        pool.execute(inTask::hold);
        Thread worker = inTask.await();
        pool.execute(() -> {});
        Thread x = Schedule.start(() -> pool.execute(() -> {}));
        beforePoll.await();
        // The shutdown interrupts only idle workers. This one then sees a task, and so it stays.
        pool.shutdown();
        inTask.resume();
        beforeTake.await();
        // X takes that task, and its own is dropped. Nobody tells the worker.
        beforePoll.resume();
        x.join();
        beforeTake.resume();

        while (worker.isAlive() && !waitsInQueue(worker)) Thread.yield();
        // Every call has returned, so nothing is left to wake the worker.
        Schedule.report("Fault D", waitsInQueue(worker) && !pool.isTerminated(), pool);
    }

    private static boolean waitsInQueue(Thread thread) {
        return !thread.isInterrupted()
            && thread.getState() == Thread.State.WAITING
            && LockSupport.getBlocker(thread) instanceof Condition;
    }
}
