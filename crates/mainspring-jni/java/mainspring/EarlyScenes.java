package mainspring;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * The scenes that were opened before the native library was loaded.
 *
 * <p>A launch scene begins while a worker is still installing. Opening it cannot load the library:
 * that would stall the main thread, and the app may be about to name a library of its own.
 */
final class EarlyScenes {
    /** A scene's monitor may be held while taking this one, and never the other way round. */
    private static final Set<Scene> SCENES = new LinkedHashSet<>();

    /** The size at which to look for ended scenes. It doubles, so that each scene pays little. */
    private static int sweepAt;

    private EarlyScenes() {}

    /** Keeps the scene for {@link #handOver}. Returns false if it is too late for that. */
    static boolean keep(Scene scene) {
        synchronized (SCENES) {
            if (Library.isLoaded()) {
                return false;
            }
            if (SCENES.size() >= sweepAt) {
                forgetEnded();
                sweepAt = 2 * SCENES.size();
            }
            SCENES.add(scene);
            return true;
        }
    }

    /** Those that are open, oldest first. */
    static List<Scene> open() {
        synchronized (SCENES) {
            forgetEnded();
            return new ArrayList<>(SCENES);
        }
    }

    /** Opens them in the library, which must be loaded. After the first call there are none. */
    static void handOver() {
        for (Scene scene : open()) {
            scene.openForTimeLeft();
        }
        synchronized (SCENES) {
            SCENES.clear();
        }
    }

    private static void forgetEnded() {
        for (Iterator<Scene> scenes = SCENES.iterator(); scenes.hasNext(); ) {
            if (!scenes.next().isOpen()) {
                scenes.remove();
            }
        }
    }
}
