import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collections;
import java.util.Random;
import mainspring.Mainspring;
import mainspring.Scene;

/**
 * Sorts old objects through one scene while G1 has a cycle to run, and prints the process's peak
 * resident memory in MB.
 *
 * <p>During a cycle G1 logs each reference that is overwritten, and only marking empties that log.
 * The argument {@code hold} installs the hooks. Nothing else differs between the two sides.
 */
final class Sorting {
    private static final int OBJECTS = 100_000;
    private static final long SCENE_MILLIS = 4000;

    /** An object is promoted after at most 15 young collections, and each cycle starts with one. */
    private static final int CYCLES_TO_PROMOTE = 16;

    private Sorting() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        boolean isHeld = arguments[0].equals("hold");
        if (isHeld && !Mainspring.install().isActive()) {
            throw new IllegalStateException(Mainspring.status().reason());
        }
        Random random = new Random(1);
        Long[] keys = random.longs(OBJECTS).boxed().toArray(Long[]::new);
        for (int cycle = 0; cycle < CYCLES_TO_PROMOTE; cycle++) {
            sortAgain(keys, random);
            System.gc();
        }

        Thread cycle = new Thread(System::gc);
        try (Scene scene = Scene.enter("scroll", SCENE_MILLIS)) {
            cycle.start();
            while (scene.isOpen()) {
                sortAgain(keys, random);
            }
        }
        cycle.join();
        if (isHeld != (Mainspring.counters().count() > 0)) {
            throw new IllegalStateException("our side must be held, and only ours");
        }
        System.out.println(peakMegabytes());
    }

    private static void sortAgain(Long[] keys, Random random) {
        Collections.shuffle(Arrays.asList(keys), random);
        Arrays.sort(keys);
    }

    private static double peakMegabytes() throws IOException {
        for (String line : Files.readAllLines(Paths.get("/proc/self/status"))) {
            if (line.startsWith("VmHWM:")) {
                return Long.parseLong(line.split("\\s+")[1]) / 1024.0;
            }
        }
        throw new IOException("the kernel gives no peak of resident memory");
    }
}
