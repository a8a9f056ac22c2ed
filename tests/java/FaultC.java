import java.util.concurrent.*;

/**
 * Fault C: a task waits in a pool that is below its core size, and deadlocks the task ahead of it.
 *
 * <p>Customised: a LinkedBlockingQueue is slow to return from a poll that timed out.
 */
final class FaultC {
    public static void main(String[] args) throws InterruptedException {
        var timedOut = new Schedule.Pause();
        @SuppressWarnings("serial")
        var queue = new LinkedBlockingQueue<Runnable>() {
            @Override public Runnable poll(long time, TimeUnit unit) throws InterruptedException {
                Runnable task = super.poll(time, unit);
                if (task == null) timedOut.hold();
                return task;
            }
        };
        var pool = new ThreadPoolExecutor(2, 2, 1, TimeUnit.MILLISECONDS, queue);
        pool.allowCoreThreadTimeOut(true);

        // W1 is busy until the last task has run. W2 runs one task, and then times out.
        var last = new FutureTask<>(() -> {}, null);
        pool.submit(() -> last.get());
        pool.execute(() -> {});
        Thread w2 = timedOut.await();
        // The submitter sees two workers, and queues the task.
        pool.execute(last);
        timedOut.resume();
        w2.join();

        // W2 has ended without a successor, and W1 waits for the queued task.
        Schedule.report("Fault C", pool.getPoolSize() == 1 && queue.contains(last), pool);
    }
}
