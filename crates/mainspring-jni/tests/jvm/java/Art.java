import java.math.BigInteger;
import java.util.concurrent.locks.LockSupport;
import mainspring.Mainspring;
import mainspring.Options;
import mainspring.Scene;
import mainspring.Task;

/** What only ART does. Its own classes are called by reflection, since no JDK has them. */
final class Art {
    private Art() {}

    static void collection() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Cases.checkEqual(Mainspring.status().reason(), "holding ART (collection, trim)");
        runCycle();
        long before;
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            // Once a task waits, no earlier one is still under way.
            makeGarbageUntilHeld();
            before = collections();
            Budget.makeGarbage(40);
            Budget.checkStaysHeld();
            Cases.checkEqual(collections(), before);
        }
        Cases.await("a collection", () -> collections() > before);
        Cases.check(Mainspring.counters().count() > 0, Mainspring.counters());
    }

    static void explicitCollection() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Scene.enter("scroll", Cases.FOREVER);
        Cases.heldCycle();
        long before = collections();
        Runtime.getRuntime().gc();
        Cases.check(collections() > before && Cases.isHeld(Task.COLLECTION), Mainspring.counters());
    }

    /** ART asks for a trim 5 s after a collection. */
    static void trim() {
        Cases.checkActive(Mainspring.install("app_core", Cases.PATIENT));
        // A held collection would keep the daemon from reaching the trim.
        Core.letPass(Task.COLLECTION.ordinal());
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            runCycle();
            Cases.await("the trim wait", () -> Cases.isHeld(Task.TRIM));
        }
        Cases.await("the trim go on", () -> Mainspring.counters(Task.TRIM).count() == 1);
    }

    static void limit() {
        Cases.checkActive(Mainspring.install(new Options().holdLimitMillis(300)));
        long start = System.nanoTime();
        Scene.enter("endless", Cases.FOREVER);
        Cases.await("a hold end", () -> {
            requestCollection();
            return Mainspring.counters().count() > 0;
        });
        Cases.check(System.nanoTime() - start >= 300_000_000, "the hold ended early");
        Cases.checkEqual(Mainspring.counters().endedByBudget() + Mainspring.valveOpenings(), 0L);
    }

    static void valve() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT.valve(0.1).memoryBudgetBytes(1 << 30)));
        Scene.enter("scroll", Cases.FOREVER);
        Thread cycle = Cases.heldCycle();
        Cases.checkEqual(Mainspring.valveOpenings(), 0L);
        Cases.sink = new byte[30 << 20];
        Cases.awaitEnd(cycle);
        Cases.checkEqual(Mainspring.valveOpenings(), 1L);
    }

    static void youngGarbageSpendsTheBudget() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Scene.enter("scroll", Cases.FOREVER);
        Cases.heldCycle();
        Budget.makeGarbage(96);
        Cases.await("the budget end the hold", () -> Mainspring.counters().endedByBudget() == 1);
        Cases.checkEqual(Mainspring.valveOpenings(), 0L);
    }

    /** A BigInteger keeps its digits outside the Java heap, as a Bitmap keeps its pixels. */
    static void nativeGarbageSpendsTheBudget() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Scene.enter("scroll", Cases.FOREVER);
        Cases.heldCycle();
        for (int megabyte = 0; megabyte < 96; megabyte++) {
            Cases.sink = BigInteger.ONE.shiftLeft(8 << 20);
        }
        Cases.await("the budget end the hold", () -> Mainspring.counters().endedByBudget() == 1);
        Cases.checkEqual(Mainspring.valveOpenings(), 0L);
    }

    /** Queues the task that a filling heap would, since System.gc() collects on its caller. */
    static void runCycle() {
        long before = collections();
        while (collections() == before) {
            // A request is dropped while the last one is still being finished.
            requestCollection();
            LockSupport.parkNanos(20_000_000);
        }
    }

    private static void makeGarbageUntilHeld() {
        Cases.await("the daemon wait", () -> {
            Cases.sink = new byte[16 << 10];
            return Mainspring.counters().waiting() > 0;
        });
    }

    private static long collections() {
        try {
            Class<?> debug = Class.forName("dalvik.system.VMDebug");
            Object count = debug.getMethod("getRuntimeStat", String.class).invoke(null, "art.gc.gc-count");
            return Long.parseLong((String) count);
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    private static void requestCollection() {
        try {
            Class<?> runtime = Class.forName("dalvik.system.VMRuntime");
            runtime.getMethod("requestConcurrentGC").invoke(runtime.getMethod("getRuntime").invoke(null));
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }
}
