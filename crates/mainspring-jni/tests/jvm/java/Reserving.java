import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import mainspring.Mainspring;
import mainspring.Options;
import mainspring.Scene;
import mainspring.Status;

/** Scenes keep every other thread off one core. */
final class Reserving {
    private Reserving() {}

    static void otherThreads() throws InterruptedException {
        String all = cores("/proc/thread-self");
        Options options = Cases.PATIENT.reserveCore().valve(1);
        Thread installer = new Thread(() -> Mainspring.install(options));
        installer.start();
        installer.join();
        Status status = Mainspring.status();
        Cases.checkEqual(status.isActive(), !Boolean.getBoolean("declined"));
        if (all.matches("[0-9]+")) {
            Cases.check(!status.isCoreReserved() && status.reason().contains("one core"), status);
            return;
        }
        Cases.check(status.isCoreReserved(), status);

        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            Cases.await("the others keep off", () -> threadsWith(all) == 1);
            Cases.checkEqual(cores("/proc/thread-self"), all);
            Thread renderer = new Thread(() -> {
                Mainspring.exemptCurrentThread();
                while (true) {
                    LockSupport.park();
                }
            });
            renderer.setDaemon(true);
            renderer.start();
            Cases.await("the exemption", () -> renderer.getState() == Thread.State.WAITING);
            Cases.await("two threads with every core", () -> threadsWith(all) == 2);
        }
        Cases.await("the cores come back", () -> masks().stream().allMatch(all::equals));

        try (Scene scene = Scene.enter("scroll", Cases.FOREVER)) {
            Cases.await("the others keep off again", () -> threadsWith(all) == 2);
            Mainspring.uninstall();
            Cases.check(!Mainspring.status().isCoreReserved(), Mainspring.status());
            Cases.await("the reservation end", () -> masks().stream().allMatch(all::equals));
        }
    }

    private static long threadsWith(String cores) {
        return masks().stream().filter(cores::equals).count();
    }

    private static List<String> masks() {
        List<String> masks = new ArrayList<>();
        for (File thread : new File("/proc/self/task").listFiles()) {
            String cores = cores(thread.getPath());
            if (cores != null) {
                masks.add(cores);
            }
        }
        return masks;
    }

    /** Returns null if the thread has ended. */
    private static String cores(String folder) {
        try {
            return Files.readAllLines(Paths.get(folder, "status")).stream()
                    .filter(line -> line.startsWith("Cpus_allowed_list:"))
                    .findAny().get().split("\t")[1];
        } catch (IOException ended) {
            return null;
        }
    }
}
