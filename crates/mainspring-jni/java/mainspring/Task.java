package mainspring;

/** A kind of background work that a runtime does, and that scenes can hold. */
public enum Task {
    // The order is that of `Task::ALL` in the crate mainspring-vm.

    /** ART's background collections, young and full. Held by default. */
    COLLECTION,
    /** ART's return of free memory to the system. Held by default. */
    TRIM,
    /** ART's compaction when the app moves to or from the background. Held on request. */
    TRANSITION,
    /** G1's concurrent marking. Held by default. */
    MARKING,
    /** G1's rebuilding of remembered sets, which follows marking. Held by default. */
    REBUILDING,
    /**
     * ART's JIT, or HotSpot's C1 and C2. Held on request: code stays slow for longer, and whatever
     * waits for a compiler, such as a debugger, waits too.
     */
    COMPILATION;

    /** The set of every task, as the native library takes it. */
    static final int ALL = -1;

    /** The set of this task alone. */
    int bit() {
        return 1 << ordinal();
    }
}
