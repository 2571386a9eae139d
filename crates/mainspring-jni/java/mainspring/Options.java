package mainspring;

/**
 * How {@link Mainspring#install(Options)} holds the runtime. Each method returns a changed copy.
 *
 * <pre>{@code
 * Mainspring.install(new Options().holdLimitMillis(3000).valve(0.6).alsoHold(Task.TRANSITION));
 * }</pre>
 */
public final class Options {
    /** Leaves the budget as it is, since a Rust core may have set it. */
    private static final long BUDGET_NOT_SET = -1;

    final long holdLimitMillis;
    final long memoryBudgetBytes;
    final double valve;
    final int extraTasks;
    /** The kernel's id of the thread to reserve a core for, or 0. */
    final int uiThread;

    /**
     * Makes the defaults: the collector's tasks, a hold limit of 5 s, a memory budget of 64 MB, and a
     * valve at 70%.
     */
    public Options() {
        this(5000, BUDGET_NOT_SET, 0.7, 0, 0);
    }

    private Options(
            long holdLimitMillis, long memoryBudgetBytes, double valve, int extraTasks, int uiThread) {
        this.holdLimitMillis = holdLimitMillis;
        this.memoryBudgetBytes = memoryBudgetBytes;
        this.valve = valve;
        this.extraTasks = extraTasks;
        this.uiThread = uiThread;
    }

    /**
     * Sets how long back-to-back scenes can hold a task.
     *
     * @param millis the limit
     * @return the changed options
     * @throws IllegalArgumentException if the limit is negative
     */
    public Options holdLimitMillis(long millis) {
        if (millis < 0) {
            throw new IllegalArgumentException("the hold limit is negative: " + millis);
        }
        return new Options(millis, memoryBudgetBytes, valve, extraTasks, uiThread);
    }

    /**
     * Sets how much the process may grow while scenes hold the collector. Growth counts from the
     * first hold of an unbroken run of scenes, and a spent budget stays spent until they end. On G1,
     * growth within the Java heap does not count.
     *
     * <p>A Rust core shares this budget, until the hooks come out.
     *
     * @param bytes the budget
     * @return the changed options
     * @throws IllegalArgumentException if the budget is negative
     */
    public Options memoryBudgetBytes(long bytes) {
        if (bytes < 0) {
            throw new IllegalArgumentException("the memory budget is negative: " + bytes);
        }
        return new Options(holdLimitMillis, bytes, valve, extraTasks, uiThread);
    }

    /**
     * Sets how full the heap may get before the valve lets every task run. On G1 only the old
     * generation counts.
     *
     * @param occupancy a share of the largest heap, from 0 to 1
     * @return the changed options
     * @throws IllegalArgumentException if the share is out of that range
     */
    public Options valve(double occupancy) {
        if (!(occupancy >= 0 && occupancy <= 1)) {
            throw new IllegalArgumentException("the valve is not from 0 to 1: " + occupancy);
        }
        return new Options(holdLimitMillis, memoryBudgetBytes, occupancy, extraTasks, uiThread);
    }

    /**
     * Holds one more task, if the runtime is one that has it.
     *
     * @param task {@link Task#TRANSITION} or {@link Task#COMPILATION}; the others are held anyway
     * @return the changed options
     */
    public Options alsoHold(Task task) {
        return new Options(
                holdLimitMillis, memoryBudgetBytes, valve, extraTasks | task.bit(), uiThread);
    }

    /**
     * Keeps all other threads off one core while a scene is open: the collector's, the compilers' and
     * the app's own. That works whether or not the hooks go in.
     *
     * <p>On Android the core is for the main thread. On a JVM it is for the thread that calls this
     * method, whichever thread then installs.
     *
     * @return the changed options
     * @see Status#isCoreReserved
     */
    public Options reserveCore() {
        return new Options(holdLimitMillis, memoryBudgetBytes, valve, extraTasks, UiThread.id());
    }
}
