package mainspring;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Finds the kernel's id of the thread that a core is reserved for, without the native library. */
final class UiThread {
    /** No thread has this id, so the library refuses it and says why. */
    private static final int UNKNOWN = -1;

    private UiThread() {}

    /** On ART that is the main thread, whose id is the process's. On a JVM it is the caller. */
    static int id() {
        boolean isArt = "Dalvik".equals(System.getProperty("java.vm.name"));
        try {
            // Android has no java.nio.file before API 26, and a JVM may cache a canonical path.
            File folder = isArt
                    ? new File("/proc/self").getCanonicalFile()
                    : Files.readSymbolicLink(Paths.get("/proc/thread-self")).toFile();
            return Integer.parseInt(folder.getName());
        } catch (IOException | RuntimeException error) {
            return UNKNOWN;
        }
    }
}
