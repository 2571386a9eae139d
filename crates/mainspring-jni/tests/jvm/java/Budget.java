import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import mainspring.Counters;
import mainspring.Mainspring;
import mainspring.Scene;

/** The memory budget. No hold here has a limit, so only the budget can end it. */
final class Budget {
    private static final List<ByteBuffer> KEPT = new ArrayList<>();

    private Budget() {}

    static void spentUntilTheScenesEnd() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            Thread cycle = Cases.heldCycle();
            grow(24);
            checkStaysHeld();
            grow(72);
            Cases.awaitEnd(cycle);
            Counters counters = Mainspring.counters();
            Cases.check(counters.endedByBudget() > 0, counters);
            Cases.check(counters.toString().endsWith(" ended by the memory budget"), counters);

            Cases.runCycle();
            Cases.checkEqual(Mainspring.counters().count(), counters.count());
            Cases.checkEqual(Mainspring.valveOpenings(), 0L);
        }
        Cases.holdOneCycle();
    }

    static void setForOneInstallation() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT.memoryBudgetBytes(200 << 20)));
        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            Thread cycle = Cases.heldCycle();
            grow(96);
            checkStaysHeld();
            Mainspring.uninstall();
            Cases.awaitEnd(cycle);
        }
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Scene.enter("scroll", Cases.FOREVER);
        Thread cycle = Cases.heldCycle();
        grow(96);
        Cases.awaitEnd(cycle);
    }

    static void withoutJava() {
        Core.holdFromRust();
        Thread cycle = Cases.heldCycle(Core::isCollectorHeld);
        grow(96);
        Cases.awaitEnd(cycle);
        Cases.check(Core.holdsEndedByBudget() > 0, "something else ended the hold");
    }

    /** While G1's marking waits, each overwritten reference is logged in a buffer from malloc. */
    static void writeBarrier() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Object[] items = new Object[100_000];
        Arrays.setAll(items, index -> new Object());
        Heap.collectYoung(1);
        Scene.enter("scroll", Cases.FOREVER);
        Cases.heldCycle();
        long before = Cases.megabytes("VmRSS");
        while (Cases.isHeld(Cases.COLLECTOR)) {
            Collections.reverse(Arrays.asList(items));
            if (Cases.megabytes("VmRSS") - before > 80) {
                Cases.await("the hold end", () -> !Cases.isHeld(Cases.COLLECTOR));
            }
        }
        Cases.check(Mainspring.counters().endedByBudget() > 0, Mainspring.counters());
    }

    static void youngGarbageOnAnUntouchedHeap() {
        Cases.checkActive(Mainspring.install(Cases.PATIENT));
        Scene.enter("scroll", Cases.FOREVER);
        Cases.heldCycle();
        long before = Cases.megabytes("VmRSS");
        makeGarbage(200);
        long growth = Cases.megabytes("VmRSS") - before;
        Cases.check(growth > 180, "the heap was not untouched: it grew by " + growth + " MB");
        checkStaysHeld();
    }

    static void makeGarbage(int megabytes) {
        for (int piece = 0; piece < megabytes * 250; piece++) {
            Cases.sink = new byte[4200];
        }
    }

    /** Gives a held thread the time for many readings. A slow one can only make this pass. */
    static void checkStaysHeld() {
        LockSupport.parkNanos(200_000_000);
        Counters counters = Mainspring.counters();
        Cases.check(counters.waiting() > 0 && counters.endedByBudget() == 0, counters);
    }

    /** Takes memory that is not in G1's heap. */
    private static void grow(int megabytes) {
        for (int megabyte = 0; megabyte < megabytes; megabyte++) {
            ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 20);
            for (int offset = 0; offset < buffer.capacity(); offset += 4096) {
                buffer.put(offset, (byte) 1);
            }
            KEPT.add(buffer);
        }
    }
}
