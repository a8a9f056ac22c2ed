import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadPoolExecutor;

/** What the reproductions share: a way to hold a thread at one point, and a verdict. */
final class Schedule {
    private Schedule() {}

    /** A delay that the OS could also have caused. It keeps the thread's interrupt status. */
    static final class Pause {
        private final CompletableFuture<Thread> reached = new CompletableFuture<>();
        private final CompletableFuture<Void> resumed = new CompletableFuture<>();

        void hold() {
            reached.complete(Thread.currentThread());
            resumed.join();
        }

        /** Waits until a thread is held here, and returns it. */
        Thread await() { return reached.join(); }

        void resume() { resumed.complete(null); }
    }

    static Thread start(Runnable body) {
        Thread thread = new Thread(body);
        thread.start();
        return thread;
    }

    /** Exits, because a stuck pool would keep the JVM alive: with 0 if the fault showed, else 1. */
    static void report(String fault, boolean reproduced, ThreadPoolExecutor pool) {
        System.out.printf("%s on Java %s: %s (%d threads, %d queued, shut down: %b, terminated: %b)%n",
            fault, Runtime.version(), reproduced ? "reproduced" : "NOT reproduced",
            pool.getPoolSize(), pool.getQueue().size(), pool.isShutdown(), pool.isTerminated());
        System.exit(reproduced ? 0 : 1);
    }
}
