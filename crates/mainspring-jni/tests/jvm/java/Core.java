import java.util.Collections;
import mainspring.Mainspring;
import mainspring.Scene;

/** An app whose own library has a Rust core. */
final class Core {
    private Core() {}

    static native void openPage();

    static native void closePage();

    static native boolean seesScroll();

    /** Takes the ordinal of a task. */
    static native void letPass(int task);

    static native void panicWhenTheSceneEnds();

    static native boolean installHooks();

    static native boolean isCollectorHeld();

    static native long holdsEndedByBudget();

    /** Installs the hooks and opens an endless scene, with no use of the jar. */
    static void holdFromRust() {
        System.loadLibrary("app_core");
        Cases.check(installHooks(), "Rust could not install the hooks");
        openPage();
    }

    static void javaScene() {
        try (Scene scene = Scene.enter("scroll 📜", Cases.FOREVER)) {
            Cases.checkActive(Mainspring.install("app_core"));
            Cases.check(seesScroll(), "Rust does not see the scene");
        }
        Cases.check(!seesScroll(), "Rust still sees the scene");

        Mainspring.uninstall();
        Cases.checkActive(Mainspring.install());
        Scene.enter("scroll 📜", Cases.FOREVER);
        Cases.check(seesScroll(), "another library was loaded");
    }

    static void rustScene() {
        System.loadLibrary("app_core");
        openPage();
        Cases.checkActive(Mainspring.install("app_core", Cases.PATIENT));
        Cases.checkEqual(Mainspring.openScenes(), Collections.singletonList("page"));
        Thread cycle = Cases.heldCycle();
        closePage();
        Cases.awaitEnd(cycle);
    }

    /** The runtime may look for each native method in any library, so both orders are tried. */
    static void secondCopy() {
        String first = System.getProperty("first");
        Cases.checkActive(Mainspring.install(first));
        System.loadLibrary("app_core");
        System.loadLibrary("mainspring_jni");
        Scene.enter("scroll 📜", Cases.FOREVER);
        Cases.checkEqual(seesScroll(), first.equals("app_core"));
    }

    static void valve() {
        Cases.checkActive(Mainspring.install("app_core", Cases.PATIENT.valve(0.3)));
        Cases.sink = new byte[85 << 20];
        System.gc();
        Cases.checkEqual(Mainspring.valveOpenings(), 0L);
        openPage();
        Cases.await("the valve open", () -> Mainspring.valveOpenings() == 1);
    }

    static void panic() {
        Cases.checkActive(Mainspring.install("app_core", Cases.PATIENT));
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            panicWhenTheSceneEnds();
        }
        Cases.holdOneCycle();
    }
}
