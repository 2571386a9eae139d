import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import mainspring.Mainspring;
import mainspring.Options;
import mainspring.Scene;
import mainspring.Status;
import mainspring.Task;

/** Runs the case {@code Class.method}, and has what the cases share. */
final class Cases {
    /** No case lives to see a scene or a hold of this length end by itself. */
    static final long FOREVER = Long.MAX_VALUE;

    static final Options PATIENT = new Options().holdLimitMillis(FOREVER);

    static final boolean IS_ART = System.getProperty("java.vm.name").equals("Dalvik");

    /** The task with which a concurrent cycle begins. */
    static final Task COLLECTOR = IS_ART ? Task.COLLECTION : Task.MARKING;

    /** Keeps allocations from being optimized away. */
    static volatile Object sink;

    private Cases() {}

    public static void main(String[] arguments) throws ReflectiveOperationException {
        String[] name = arguments[0].split("\\.");
        Class.forName(name[0]).getDeclaredMethod(name[1]).invoke(null);
        System.out.println("passed");
    }

    static void check(boolean isTrue, Object what) {
        if (!isTrue) {
            throw new AssertionError(what);
        }
    }

    static void checkEqual(Object found, Object expected) {
        check(found.equals(expected), found + " is not " + expected);
    }

    static void checkActive(Status status) {
        check(status.isActive(), status);
    }

    static void checkInactive(Status status, String cause) {
        check(!status.isActive() && status.reason().contains(cause), status);
    }

    static void await(String what, BooleanSupplier condition) {
        long start = System.nanoTime();
        while (!condition.getAsBoolean()) {
            check(System.nanoTime() - start < TimeUnit.SECONDS.toNanos(60), "never saw " + what);
            LockSupport.parkNanos(1_000_000);
        }
    }

    static boolean isHeld(Task task) {
        return Mainspring.counters(task).waiting() > 0;
    }

    /** Returns when the collector's own threads have run a cycle. */
    static void runCycle() {
        if (IS_ART) {
            Art.runCycle();
        } else {
            System.gc();
        }
    }

    /** A figure of /proc/self/status, in megabytes. */
    static long megabytes(String name) {
        try {
            String line = Files.readAllLines(Paths.get("/proc/self/status")).stream()
                    .filter(it -> it.startsWith(name + ":"))
                    .findAny().get();
            return Long.parseLong(line.substring(name.length() + 1).replace("kB", "").trim()) / 1024;
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Starts a concurrent cycle. The thread ends when that has. */
    static Thread startCycle() {
        Thread cycle = new Thread(Cases::runCycle);
        cycle.setDaemon(true);
        cycle.start();
        return cycle;
    }

    /** Starts a cycle during a scene, and returns once it waits. */
    static Thread heldCycle() {
        return heldCycle(() -> isHeld(COLLECTOR));
    }

    static Thread heldCycle(BooleanSupplier isHeld) {
        Thread cycle = startCycle();
        await("the collector wait", isHeld);
        check(cycle.isAlive(), "the cycle ended while it was held");
        return cycle;
    }

    static void awaitEnd(Thread cycle) {
        await("the cycle end", () -> !cycle.isAlive());
    }

    /** Sees a cycle wait for a new scene, and run after it. */
    static void holdOneCycle() {
        Thread cycle;
        try (Scene scene = Scene.enter("scroll", FOREVER)) {
            cycle = heldCycle();
        }
        awaitEnd(cycle);
    }
}
