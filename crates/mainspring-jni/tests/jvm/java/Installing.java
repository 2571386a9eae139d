import java.util.Collections;
import mainspring.Mainspring;
import mainspring.Options;
import mainspring.Scene;
import mainspring.Status;

/** Hooks go in, come out, or are declined. */
final class Installing {
    private Installing() {}

    static void twice() {
        Cases.checkInactive(Mainspring.status(), "not installed");
        Status first = Mainspring.install(Cases.PATIENT);
        Cases.checkActive(first);
        Cases.checkEqual(Mainspring.install(new Options().holdLimitMillis(0)), first);
        Status other = Mainspring.install("app_core");
        Cases.check(other.isActive() && other.reason().contains("app_core was not loaded"), other);
        Cases.checkEqual(valves(), 1L);
        Cases.holdOneCycle();
    }

    static void again() {
        Mainspring.uninstall();
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            for (int round = 0; round < 3; round++) {
                Cases.checkActive(Mainspring.install(Cases.PATIENT));
                Thread cycle = Cases.heldCycle();

                Thread.currentThread().interrupt();
                Mainspring.uninstall();
                Cases.check(Thread.interrupted(), "the interrupt was lost");
                Cases.checkInactive(Mainspring.status(), "uninstalled");
                Cases.checkEqual(valves(), 0L);
                Cases.awaitEnd(cycle);
                Cases.runCycle();
            }
        }
    }

    static void declined() {
        Cases.checkInactive(Mainspring.install(), System.getProperty("flag"));
        checkHarmless();
    }

    static void noLibrary() {
        Cases.checkInactive(Mainspring.install(), "mainspring_jni cannot be loaded");
        Cases.checkInactive(Mainspring.install("a/path"), "a/path cannot be loaded");
        String tooLong = String.join("", Collections.nCopies(300, "a"));
        Cases.checkInactive(Mainspring.install(tooLong), "cannot be loaded");
        checkHarmless();
    }

    static void wrongLibrary() {
        Cases.checkInactive(Mainspring.install("prefs"), "does not contain the crate");
        checkHarmless();
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Cases.holdOneCycle();
    }

    static void withoutManagement() {
        checkThrows(NoClassDefFoundError.class, Heap::oldShare);
        Cases.checkActive(Mainspring.install(Cases.PATIENT.valve(0.3)));
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            Thread cycle = Cases.heldCycle();
            Cases.sink = new byte[85 << 20];
            Cases.awaitEnd(cycle);
            Cases.checkEqual(Mainspring.valveOpenings(), 1L);
        }
    }

    static void badArguments() {
        checkThrows(NullPointerException.class, () -> Scene.enter(null, 1));
        checkThrows(IllegalArgumentException.class, () -> Scene.enter("scroll", -1));
        checkThrows(IllegalArgumentException.class, () -> new Options().holdLimitMillis(-1));
        checkThrows(IllegalArgumentException.class, () -> new Options().memoryBudgetBytes(-1));
        checkThrows(IllegalArgumentException.class, () -> new Options().valve(70));
        checkThrows(IllegalArgumentException.class, () -> new Options().valve(Double.NaN));
    }

    private static void checkHarmless() {
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            scene.renew();
            Cases.checkEqual(Mainspring.openScenes(), Collections.singletonList("scroll"));
            System.gc();
        }
        Mainspring.uninstall();
        Cases.checkEqual(Mainspring.openScenes(), Collections.emptyList());
        Cases.checkEqual(Mainspring.counters().count() + Mainspring.valveOpenings() + valves(), 0L);
    }

    private static void checkThrows(Class<? extends Throwable> expected, Runnable action) {
        try {
            action.run();
        } catch (RuntimeException | LinkageError thrown) {
            Cases.checkEqual(thrown.getClass(), expected);
            return;
        }
        throw new AssertionError("there was no " + expected);
    }

    private static long valves() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().equals("mainspring-valve") && thread.isDaemon())
                .count();
    }
}
