package mainspring;

/** The functions of the native library. Only {@link Library} knows whether they may be called. */
final class Native {
    /** Changes whenever a function here does, so that a jar refuses a library of another build. */
    static final int PROTOCOL = 3;

    private Native() {}

    /** Binds all the others to one library. Returns false if that is of another protocol. */
    static native boolean bind(int protocol);

    /** Returns null if the hooks went in, and otherwise why not. A negative budget sets none. */
    static native String install(long holdLimitMillis, long memoryBudgetBytes, int extraTasks);

    static native void uninstall();

    /** Returns null if a core is now reserved for the thread of that id, and otherwise why not. */
    static native String reserveCore(int thread);

    static native void releaseCore();

    static native void exemptCurrentThread();

    /** Says in words what is held. */
    static native String describeHolds();

    static native boolean isHotSpot();

    /** Returns the fields of {@link Counters}, in their order. */
    static native long[] counters(int tasks);

    /** Returns the scene's id, which is never used again. */
    static native long openScene(String name, long limitNanos);

    /** Returns false if the id is unknown, as that of an expired scene may be. */
    static native boolean renewScene(long id);

    static native void closeScene(long id);

    static native String[] openScenes();

    /** Blocks until a scene is open, or until the hooks are out, for which it returns false. */
    static native boolean awaitScene();

    /** Whether the hooks are in and a scene is open. */
    static native boolean isHolding();

    static native void setPressure(boolean isOn);
}
