import mainspring.Mainspring;
import mainspring.Scene;
import mainspring.Task;

/** Each case leaves a hold that would never end, so one that blocked exit would time out. */
final class Exiting {
    private Exiting() {}

    static void exit() {
        returnFromMain();
        System.out.println("passed");
        System.exit(0);
    }

    static void halt() {
        returnFromMain();
        System.out.println("passed");
        Runtime.getRuntime().halt(0);
    }

    static void returnFromMain() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Scene.enter("endless", Cases.FOREVER);
        Cases.heldCycle();
    }

    /** There is no shutdown hook then, and no valve. */
    static void returnFromMainWithHooksOfRust() {
        Core.holdFromRust();
        Cases.heldCycle(Core::isCollectorHeld);
    }

    static void haltWithCompilersHeld() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT.alsoHold(Task.COMPILATION)));
        Scene.enter("endless", Cases.FOREVER);
        Holding.awaitCompiler();
        halt();
    }

    static void collectInShutdownHook() {
        Runtime.getRuntime().addShutdownHook(new Thread(Cases::runCycle));
        exit();
    }
}
