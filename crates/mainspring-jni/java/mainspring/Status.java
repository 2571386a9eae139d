package mainspring;

/** Whether scenes hold the runtime, and if not, why. It tells of one moment, and never changes. */
public final class Status {
    private final boolean isActive;
    private final boolean isCoreReserved;
    private final String reason;

    Status(boolean isActive, String reason) {
        this(isActive, false, reason);
    }

    Status(boolean isActive, boolean isCoreReserved, String reason) {
        this.isActive = isActive;
        this.isCoreReserved = isCoreReserved;
        this.reason = reason;
    }

    /**
     * Tells whether the hooks are in. If not, nothing is patched and the runtime works as usual.
     *
     * @return true if scenes hold the runtime's tasks
     */
    public boolean isActive() {
        return isActive;
    }

    /**
     * Tells whether scenes keep other threads off a core, as {@link Options#reserveCore} asks.
     *
     * @return true if a core is reserved
     */
    public boolean isCoreReserved() {
        return isCoreReserved;
    }

    /**
     * Says what is held and reserved, or why not. The wording is for logs, and may change.
     *
     * @return one line, never null
     */
    public String reason() {
        return reason;
    }

    @Override
    public String toString() {
        return (isActive ? "active: " : "inactive: ") + reason;
    }
}
