import java.util.concurrent.*;

/**
 * Fault B: the only worker fails to start. A task that counted on it is stranded, and the pool never
 * terminates. ThreadPoolExecutor's own comments allow for this.
 *
 * <p>Customised: the thread factory of a newFixedThreadPool(1) is slow, and then throws the error
 * that the JVM throws when the OS refuses a thread.
 */
final class FaultB {
    public static void main(String[] args) throws InterruptedException {
        var inFactory = new Schedule.Pause();
        var pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(1, worker -> {
            inFactory.hold();
            throw new OutOfMemoryError("no thread");
        });

        // X has counted the first worker, and has not yet started it.
        Thread x = Schedule.start(new FutureTask<>(() -> pool.execute(() -> {}), null));
        inFactory.await();
        // Y sees that worker, and queues its task.
        Future<?> accepted = pool.submit(() -> {});
        // X gets the error. Y hears nothing.
        inFactory.resume();
        x.join();
        pool.shutdown();

        // Every call has returned and the pool has no thread, so this is for good.
        boolean stranded = pool.getLargestPoolSize() == 0 && !accepted.isDone();
        Schedule.report("Fault B", stranded && !pool.isTerminated(), pool);
    }
}
