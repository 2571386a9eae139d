package mainspring;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/**
 * Makes the runtime's background tasks wait while a {@link Scene} is open.
 *
 * <pre>{@code
 * Status status = Mainspring.install();
 * if (!status.isActive()) {
 *     log("the collector is not held: " + status.reason());
 * }
 * }</pre>
 *
 * <p>A task is delayed, never skipped. It runs when no scene is open, when it has waited for the
 * {@linkplain Options#holdLimitMillis hold limit}, when the process has grown by the
 * {@linkplain Options#memoryBudgetBytes memory budget}, when the
 * {@linkplain Options#valve heap is nearly full}, or when the program exits.
 */
public final class Mainspring {
    /** Held to install and uninstall. Nothing that a main thread calls waits for it. */
    private static final Object LOCK = new Object();

    private static volatile Status status = new Status(false, "not installed");
    private static Valve valve;
    private static Thread atExit;

    private Mainspring() {}

    /**
     * Installs the hooks with the default options.
     *
     * @return whether they are in
     * @see #install(String, Options)
     */
    public static Status install() {
        return install(new Options());
    }

    /**
     * Installs the hooks from the library that was loaded before, or else {@code mainspring_jni}.
     *
     * @param options what to hold, and how long
     * @return whether they are in
     * @see #install(String, Options)
     */
    public static Status install(Options options) {
        synchronized (LOCK) {
            return install(Library.usualName(), options);
        }
    }

    /**
     * Installs the hooks from the app's own library, with the default options.
     *
     * @param library its name, as {@link System#loadLibrary} takes it
     * @return whether they are in
     * @see #install(String, Options)
     */
    public static Status install(String library) {
        return install(library, new Options());
    }

    /**
     * Loads a native library that contains the crate {@code mainspring-jni}, and installs the hooks.
     * Java then shares its scenes with the Rust code in that library.
     *
     * <p>This returns once the hooks are in. It reads the runtime's symbols from disk, so an Android
     * app calls it on a worker thread. If anything stands in the way, nothing is patched.
     *
     * <p>While the hooks are in, another call changes nothing, not even the options. The first
     * library that loads is used for the life of the process.
     *
     * @param library its name, as {@link System#loadLibrary} takes it
     * @param options what to hold, and how long
     * @return whether the hooks are in
     */
    public static Status install(String library, Options options) {
        Objects.requireNonNull(library, "library");
        Objects.requireNonNull(options, "options");
        synchronized (LOCK) {
            String problem = Library.load(library);
            if (problem == null) {
                EarlyScenes.handOver();
            }
            if (!status.isActive()) {
                status = problem == null
                        ? reserveCore(options, activate(options))
                        : new Status(false, status.isCoreReserved(), problem);
            } else if (problem != null) {
                return new Status(true, status.isCoreReserved(), status.reason() + "; " + problem);
            }
            return status;
        }
    }

    /**
     * Releases every held task, takes the hooks out, ends the valve's thread and gives up a reserved
     * core. Open scenes stay open, and the hooks may be installed again.
     */
    public static void uninstall() {
        synchronized (LOCK) {
            if (status.isActive() || status.isCoreReserved()) {
                Native.releaseCore();
                deactivate();
                status = new Status(false, "uninstalled");
            }
        }
    }

    /**
     * Lets the calling thread use a {@linkplain Options#reserveCore reserved core}, for as long as
     * the thread lives. Call it after {@link #install}, on a thread that frames wait for.
     *
     * @return false if the native library is not loaded, in which case nothing has changed
     */
    public static boolean exemptCurrentThread() {
        boolean isLoaded = Library.isLoaded();
        if (isLoaded) {
            Native.exemptCurrentThread();
        }
        return isLoaded;
    }

    /**
     * Tells whether the hooks are in now, without waiting for an installation that is under way.
     *
     * @return the present status
     */
    public static Status status() {
        return status;
    }

    /**
     * Counts the holds of all tasks together.
     *
     * @return the counts as they are now
     */
    public static Counters counters() {
        return new Counters(Task.ALL);
    }

    /**
     * Counts the holds of one task.
     *
     * @param task the task
     * @return the counts as they are now
     */
    public static Counters counters(Task task) {
        return new Counters(task.bit());
    }

    /**
     * Counts how often a nearly full heap has opened the valve.
     *
     * @return the number since the process began
     */
    public static long valveOpenings() {
        return Valve.OPENINGS.get();
    }

    /**
     * Lists the scenes that are open now, whether Java or Rust opened them.
     *
     * @return a new list of their names
     */
    public static List<String> openScenes() {
        List<String> names = new ArrayList<>();
        String[] nativeNames = Library.isLoaded() ? Native.openScenes() : null;
        if (nativeNames != null) {
            Collections.addAll(names, nativeNames);
        } else {
            for (Scene scene : EarlyScenes.open()) {
                names.add(scene.name());
            }
        }
        return names;
    }

    private static Status activate(Options options) {
        String problem = Native.install(
                options.holdLimitMillis, options.memoryBudgetBytes, options.extraTasks);
        if (problem != null) {
            return new Status(false, problem);
        }
        try {
            valve = new Valve(options.valve);
            valve.start();
            // Another shutdown hook may wait for a collection, and HotSpot's exit lingers for a
            // thread that sleeps in native code, as the valve's does.
            atExit = new Thread(Mainspring::uninstall, "mainspring-exit");
            Runtime.getRuntime().addShutdownHook(atExit);
            return new Status(true, Native.describeHolds());
        } catch (RuntimeException | OutOfMemoryError error) {
            deactivate();
            return new Status(false, "the valve cannot be started: " + error);
        }
    }

    /** Adds the outcome to the status of the hooks. An earlier reservation ends. */
    private static Status reserveCore(Options options, Status hooks) {
        Native.releaseCore();
        if (options.uiThread == 0) {
            return hooks;
        }
        String problem = Native.reserveCore(options.uiThread);
        String outcome = problem == null ? "a core is reserved" : problem;
        return new Status(hooks.isActive(), problem == null, hooks.reason() + "; " + outcome);
    }

    private static void deactivate() {
        Native.uninstall();
        if (valve != null) {
            valve.awaitEnd();
        }
        try {
            if (atExit != null) {
                Runtime.getRuntime().removeShutdownHook(atExit);
            }
        } catch (IllegalStateException | SecurityException exiting) {
            // It is running or was never added.
        }
        valve = null;
        atExit = null;
    }
}
