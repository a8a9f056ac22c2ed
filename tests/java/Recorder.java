import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.List;
import java.util.Random;

/** Prints what ThreadPoolExecutor does under seeded scripts. README.md explains the lines. */
final class Recorder {
    private static final List<String> POLICIES =
        List.of("abort", "caller-runs", "discard", "discard-oldest", "custom");
    /** The two lengths have no common factor, so any 20 seeds in a row try every pair. */
    private static final List<String> QUEUES = List.of("handoff", "1", "3", "unbounded");

    private final Random random;
    private final Rig rig;
    private final StringBuilder lines = new StringBuilder();
    private int tasks;

    public static void main(String[] args) {
        if (args.length != 2) throw new IllegalArgumentException("usage: Recorder FIRST_SEED SCRIPTS");
        long first = Long.parseLong(args[0]);
        for (long seed = first; seed < first + Long.parseLong(args[1]); seed++) {
            System.out.print(new Recorder(seed).script());
        }
    }

    private Recorder(long seed) {
        // Random's first draws are nearly equal for neighbouring seeds, unless these are spread.
        random = new Random(seed * 0x9E3779B97F4A7C15L);
        int core = random.nextInt(4);
        int max = Math.max(1, core + random.nextInt(3));
        String queue = QUEUES.get(Math.floorMod(seed, QUEUES.size()));
        String policy = POLICIES.get(Math.floorMod(seed, POLICIES.size()));
        rig = new Rig(core, max, queue, policy);
        lines.append("pool %d %d %d %s %s\n".formatted(seed, core, max, queue, policy));
    }

    /** Fills the pool, empties it, fills it again, shuts it down, and goes on until it has ended. */
    private String script() {
        steps(14, 70);
        steps(12, 15);
        steps(random.nextInt(14), 70);
        shutDown(random.nextInt(3) == 0);
        steps(4, 30);
        if (random.nextInt(3) == 0) shutDown(random.nextBoolean());
        while (!rig.running().isEmpty()) finish();
        rig.withFuture(false).forEach(this::join);
        offer();
        if (!rig.pool.isTerminated()) throw new AssertionError("not terminated:\n" + lines);
        return lines.toString();
    }

    private void steps(int count, int percentOffers) {
        for (int step = 0; step < count; step++) {
            if (random.nextInt(100) < percentOffers) offer();
            else if (!rig.running().isEmpty() && random.nextInt(100) < 55) finish();
            else other();
        }
    }

    private void offer() {
        boolean withFuture = random.nextInt(4) == 0;
        int id = tasks++;
        record((withFuture ? "submit " : "execute ") + id, rig.offer(id, withFuture));
    }

    private void finish() {
        int id = pick(rig.running());
        boolean fails = random.nextInt(5) == 0;
        record((fails ? "fail " : "finish ") + id, rig.finish(id, fails));
    }

    private void join(int id) { record("join " + id, rig.join(id)); }

    private void shutDown(boolean now) {
        if (now) record("shutdown-now", rig.shutdownNow());
        else change("shutdown", rig.pool::shutdown);
    }

    private void other() {
        var pool = rig.pool;
        switch (random.nextInt(10)) {
            case 0, 1, 2 -> {
                // One above max is refused.
                int core = random.nextInt(pool.getMaximumPoolSize() + 2);
                change("core " + core, () -> pool.setCorePoolSize(core));
            }
            case 3, 4 -> {
                int max = random.nextInt(7);
                change("max " + max, () -> pool.setMaximumPoolSize(max));
            }
            case 5 -> {
                // Each of these times either has passed or never will, so the outcome is one.
                long nanos = pick(List.of(0L, 1L, Rig.NEVER));
                String time = nanos == Rig.NEVER ? "never" : String.valueOf(nanos);
                change("keep-alive " + time, () -> pool.setKeepAliveTime(nanos, NANOSECONDS));
            }
            case 6 -> {
                boolean allow = !pool.allowsCoreThreadTimeOut();
                change("core-timeout " + allow, () -> pool.allowCoreThreadTimeOut(allow));
            }
            case 7 -> {
                // Workers that time out while others are being started have no one outcome.
                if (pool.allowsCoreThreadTimeOut() && pool.getKeepAliveTime(NANOSECONDS) != Rig.NEVER) other();
                else record("prestart", String.valueOf(pool.prestartAllCoreThreads()));
            }
            default -> {
                List<Integer> inPool = rig.withFuture(true);
                if (inPool.isEmpty()) {
                    other();
                } else {
                    int id = pick(inPool);
                    record("cancel " + id, rig.cancel(id));
                }
            }
        }
    }

    private <T> T pick(List<T> choices) { return choices.get(random.nextInt(choices.size())); }

    private void change(String step, Runnable call) { record(step, Rig.attempt(call)); }

    private void record(String step, String answer) {
        lines.append(step).append('|').append(answer).append('|').append(rig.observe()).append('\n');
    }
}
