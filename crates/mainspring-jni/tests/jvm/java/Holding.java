import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import mainspring.Counters;
import mainspring.Mainspring;
import mainspring.Options;
import mainspring.Scene;
import mainspring.Task;

/** Tasks wait, and then run. */
final class Holding {
    private Holding() {}

    static void marking() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Cases.checkEqual(Mainspring.status().reason(), "holding HotSpot G1 (marking, rebuilding)");
        System.gc();
        Cases.checkEqual(Mainspring.counters().count(), 0L);

        Cases.holdOneCycle();
        Counters counters = Mainspring.counters();
        Cases.check(counters.count() > 0 && counters.waiting() == 0, counters);
        Cases.checkEqual(Mainspring.counters(Task.MARKING).count(), counters.count());
        Cases.checkEqual(Heap.fullCollections(), 0L);
    }

    static void wording() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        for (String start : new String[] {"0 holds, ", "1 hold, ", "2 holds, "}) {
            String text = Mainspring.counters(Task.MARKING).toString();
            Cases.check(text.startsWith(start), text);
            Cases.holdOneCycle();
        }
    }

    static void markingIn() throws IOException {
        String libjvm = System.getProperty("libjvm");
        Cases.check(
                Files.readAllLines(Paths.get("/proc/self/maps")).toString().contains(libjvm),
                "another libjvm is loaded");
        marking();
    }

    static void rebuilding() {
        Cases.checkActive(Mainspring.install("app_core", Cases.PATIENT));
        Core.letPass(Task.MARKING.ordinal());
        // G1 rebuilds only for old regions that are partly garbage.
        byte[][] old = new byte[40_000][1000];
        Heap.collectYoung(1);
        for (int index = 0; index < old.length; index += 2) {
            old[index] = null;
        }
        Thread cycle;
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            cycle = Cases.startCycle();
            Cases.await("rebuilding wait", () -> Cases.isHeld(Task.REBUILDING));
            Heap.collectYoung(2);
            Cases.check(cycle.isAlive(), "the cycle ended while its rebuilding was held");
        }
        Cases.awaitEnd(cycle);
        Cases.sink = old;
    }

    static void compilersOnRequest() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT.alsoHold(Task.COMPILATION)));
        try (Scene scene = Scene.enter("launch", Cases.FOREVER)) {
            awaitCompiler();
            Heap.collectYoung(1);
        }
        Cases.await("the compilers go on", () -> !Cases.isHeld(Task.COMPILATION));
        Cases.check(Mainspring.counters(Task.COMPILATION).count() > 0, Mainspring.counters());
    }

    static void awaitCompiler() {
        Cases.await("a compiler wait", () -> {
            Cases.sink = String.format("%s is hot", System.nanoTime());
            return Cases.isHeld(Task.COMPILATION);
        });
    }

    static void leakedScene() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Thread cycle;
        long start;
        try (Scene first = Scene.enter("first", Cases.FOREVER)) {
            cycle = Cases.heldCycle();
            start = System.nanoTime();
            Scene.enter("leaked", 300);
        }
        Cases.awaitEnd(cycle);
        Cases.check(System.nanoTime() - start >= 300_000_000, "the hold ended early");
        Cases.check(Mainspring.openScenes().isEmpty(), Mainspring.openScenes());
    }

    static void backToBackScenes() {
        Cases.checkActive(Mainspring.install(new Options().holdLimitMillis(300)));
        Scene[] current = {Scene.enter("scroll", Cases.FOREVER)};
        for (int round = 0; round < 2; round++) {
            long start = System.nanoTime();
            Thread cycle = Cases.startCycle();
            Cases.await("the cycle end", () -> {
                try (Scene previous = current[0]) {
                    current[0] = Scene.enter("scroll", Cases.FOREVER);
                }
                return !cycle.isAlive();
            });
            Cases.check(System.nanoTime() - start >= 300_000_000, "the hold ended early");
        }
        Counters counters = Mainspring.counters();
        Cases.check(counters.longestMillis() > 0, counters);
        Cases.check(counters.totalMillis() > counters.longestMillis(), counters);
        Cases.checkEqual(Mainspring.counters(Task.REBUILDING).count(), 0L);
    }

    static void defaultLimit() {
        Cases.checkActive(Mainspring.install());
        Scene.enter("endless", Cases.FOREVER);
        long start = System.nanoTime();
        Cases.runCycle();
        Cases.check(System.nanoTime() - start >= 5_000_000_000L, "the hold ended early");
    }

    static void allocation() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            Thread cycle = Cases.heldCycle();
            Heap.collectYoung(20);
            Cases.check(cycle.isAlive() && Cases.isHeld(Task.MARKING), Mainspring.counters());
        }
    }
}
