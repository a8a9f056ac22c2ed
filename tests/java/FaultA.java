import java.util.concurrent.*;

/**
 * Fault A: a shutdown strands an accepted task, and the pool never terminates.
 *
 * <p>Customised: the thread factory of a newFixedThreadPool(1) is slow. It does not fail.
 */
final class FaultA {
    public static void main(String[] args) throws InterruptedException {
        var inFactory = new Schedule.Pause();
        var pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(1, worker -> {
            inFactory.hold();
            return new Thread(worker);
        });

        // X has counted the first worker, and has not yet started it.
        Thread x = Schedule.start(new FutureTask<>(() -> pool.execute(() -> {}), null));
        inFactory.await();
        // Y sees that worker, and queues its task.
        Future<?> accepted = pool.submit(() -> {});
        pool.shutdown();
        // X sees the shutdown, and gives up its worker.
        inFactory.resume();
        x.join();

        // Every call has returned and the pool has no thread, so this is for good.
        boolean stranded = pool.getLargestPoolSize() == 0 && !accepted.isDone();
        Schedule.report("Fault A", stranded && !pool.isTerminated(), pool);
    }
}
