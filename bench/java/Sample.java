import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/** One sample of ThreadPoolExecutor. It mirrors src/measure/, and takes its plan as properties. */
public final class Sample {
    static final String KIND = System.getProperty("kind");
    static final int STEPS = Integer.getInteger("steps");
    static final int PRODUCERS = Integer.getInteger("producers");
    static final int WORKERS = Integer.getInteger("workers");
    static final int CAPACITY = Integer.getInteger("capacity");
    static final int NEIGHBOURS = Integer.getInteger("neighbours");
    static final int TASKS = Integer.getInteger("tasks");
    static final long NANOS = Long.getLong("nanos");
    static final long WARM_UP_NANOS = Long.getLong("warmUpNanos");
    static final long PATIENCE_NANOS = 5_000_000_000L;

    /** Indexes into a worker's tally, in the middle of an array so that it shares no cache line. */
    static final int COUNT = 16, SUM = 17, SINK = 18, TALLY_LENGTH = 35;
    static final Queue<AtomicLongArray> TALLIES = new ConcurrentLinkedQueue<>();

    static long givenCount, givenSum;
    static ThreadPoolExecutor pool;

    static final class Worker extends Thread {
        final AtomicLongArray tally = new AtomicLongArray(TALLY_LENGTH);

        Worker(Runnable body) {
            super(body);
            setDaemon(true);
            TALLIES.add(tally);
        }
    }

    interface Round {
        void run() throws Exception;
    }

    public static void main(String[] args) throws Exception {
        if (!KIND.equals("Lifecycle")) {
            pool = build();
            pool.prestartAllCoreThreads();
        }
        if (KIND.equals("Trickle")) {
            // A trickle alone calls nothing often enough to have it compiled.
            oneAtATime(WARM_UP_NANOS / 2, true);
            flood(WARM_UP_NANOS / 2);
            trickle(NANOS / 5);
        } else {
            // In parts, so that the measuring method itself is entered compiled.
            repeat(WARM_UP_NANOS, () -> measure(WARM_UP_NANOS / 10));
        }
        // Only now, so that they do not keep the compiler from finishing.
        for (int i = 0; i < NEIGHBOURS; i++) {
            Thread neighbour = new Thread(() -> {
                while (true) {
                    Thread.onSpinWait();
                }
            });
            neighbour.setDaemon(true);
            neighbour.start();
        }
        System.out.println(Arrays.toString(measure(NANOS)));
    }

    static double[] measure(long nanos) throws Exception {
        double[] measurements = switch (KIND) {
            case "Flood" -> new double[] {flood(nanos)};
            case "Batch" -> new double[] {batch(nanos)};
            case "Lifecycle" -> new double[] {repeat(nanos, Sample::lifecycle)};
            case "Trickle" -> new double[] {trickle(nanos)};
            case "SubmitCall" -> new double[] {percentile(oneAtATime(nanos, false), 50)};
            case "RoundTrip" -> {
                long[] times = oneAtATime(nanos, true);
                yield new double[] {percentile(times, 50), percentile(times, 99)};
            }
            default -> throw new IllegalArgumentException("no such kind: " + KIND);
        };
        settle();
        return measurements;
    }

    /** A fixed pool whose submitters wait for room. */
    static ThreadPoolExecutor build() {
        return new ThreadPoolExecutor(WORKERS, WORKERS, 60, TimeUnit.SECONDS,
                new ArrayBlockingQueue<>(CAPACITY), Worker::new, (task, full) -> {
                    try {
                        full.getQueue().put(task);
                    } catch (InterruptedException e) {
                        throw new RejectedExecutionException(e);
                    }
                });
    }

    static long work(long id) {
        AtomicLongArray tally = ((Worker) Thread.currentThread()).tally;
        if (STEPS > 0) {
            long x = id;
            for (int i = 0; i < STEPS; i++) {
                x = (x ^ (x >>> 29)) * 0x9e3779b97f4a7c15L;
            }
            tally.setOpaque(SINK, x);
        }
        tally.setPlain(SUM, tally.getPlain(SUM) + id);
        tally.setRelease(COUNT, tally.getPlain(COUNT) + 1);
        return id;
    }

    static void execute(long id) {
        pool.execute(() -> work(id));
    }

    static Future<Long> submit(long id) {
        return pool.submit(() -> work(id));
    }

    static void executeAll(long tasks) {
        for (long id = 1; id <= tasks; id++) {
            execute(id);
        }
    }

    static void expect(long tasks) {
        givenCount += tasks;
        givenSum += tasks * (tasks + 1) / 2;
    }

    static long recorded(int index) {
        long total = 0;
        for (AtomicLongArray tally : TALLIES) {
            total += tally.getAcquire(index);
        }
        return total;
    }

    /** Waits for the last few tasks, and checks that every task ran once. */
    static void settle() {
        long began = System.nanoTime();
        while (recorded(COUNT) < givenCount && System.nanoTime() - began < PATIENCE_NANOS) {
            Thread.yield();
        }
        if (recorded(COUNT) != givenCount || recorded(SUM) != givenSum) {
            throw new IllegalStateException("tasks were lost or repeated");
        }
    }

    static void checkResult(long id, long result) {
        if (result != id) {
            throw new IllegalStateException("task " + id + " returned " + result);
        }
    }

    /** Runs rounds until the time has passed, at least one. Returns the nanoseconds for each. */
    static double repeat(long nanos, Round round) throws Exception {
        long began = System.nanoTime();
        for (int rounds = 1; ; rounds++) {
            round.run();
            long elapsed = System.nanoTime() - began;
            if (elapsed >= nanos) {
                return (double) elapsed / rounds;
            }
        }
    }

    static double percentile(long[] sorted, long percent) {
        return sorted[(int) ((sorted.length * percent + 99) / 100 - 1)];
    }

    static double flood(long nanos) throws Exception {
        long share = (TASKS + PRODUCERS - 1) / PRODUCERS;
        return repeat(nanos, () -> {
            List<Thread> others = new ArrayList<>();
            for (int i = 1; i < PRODUCERS; i++) {
                Thread producer = new Thread(() -> executeAll(share));
                producer.start();
                others.add(producer);
                expect(share);
            }
            executeAll(share);
            expect(share);
            for (Thread producer : others) {
                producer.join();
            }
            pool.submit(() -> {}).get();
            settle();
        }) / (share * PRODUCERS);
    }

    static double batch(long nanos) throws Exception {
        List<Future<Long>> handles = new ArrayList<>(TASKS);
        return repeat(nanos, () -> {
            for (int id = 1; id <= TASKS; id++) {
                handles.add(submit(id));
            }
            expect(TASKS);
            for (int id = 1; id <= TASKS; id++) {
                checkResult(id, handles.get(id - 1).get());
            }
            handles.clear();
        }) / TASKS;
    }

    /** Returns the sorted times of the submitting calls, with or without their joins. */
    static long[] oneAtATime(long nanos, boolean timeJoin) throws Exception {
        List<long[]> rounds = new ArrayList<>();
        repeat(nanos, () -> {
            long[] times = new long[TASKS];
            for (int id = 1; id <= TASKS; id++) {
                long began = System.nanoTime();
                Future<Long> handle = submit(id);
                if (timeJoin) {
                    handle.get();
                }
                times[id - 1] = System.nanoTime() - began;
                checkResult(id, handle.get());
            }
            expect(TASKS);
            rounds.add(times);
        });
        return rounds.stream().flatMapToLong(Arrays::stream).sorted().toArray();
    }

    static void lifecycle() throws Exception {
        pool = build();
        executeAll(TASKS);
        expect(TASKS);
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.DAYS);
    }

    static double trickle(long nanos) throws Exception {
        long tasksBefore = givenCount;
        long cpuBefore = cpuNanos();
        repeat(nanos, () -> {
            long began = System.nanoTime();
            for (long id = 1; id <= TASKS; id++) {
                execute(id);
                LockSupport.parkNanos(began + id * 1_000_000 - System.nanoTime());
            }
            expect(TASKS);
        });
        return (double) (cpuNanos() - cpuBefore) / (givenCount - tasksBefore);
    }

    /** The CPU time of Java's threads, which leaves out the compiler and the collector. */
    static long cpuNanos() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long total = 0;
        for (long id : threads.getAllThreadIds()) {
            total += Math.max(0, threads.getThreadCpuTime(id));
        }
        return total;
    }
}
