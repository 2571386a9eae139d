package mainspring;

import java.util.concurrent.TimeUnit;

/**
 * How much scenes had held the runtime at one moment, counted since the process began.
 *
 * <p>A hold is one thread's wait, so a marking that two threads share counts twice. A task that
 * passes at once is not counted. A hold ends when its thread wakes, a moment after the scene has
 * closed; until then it is {@linkplain #waiting waiting}.
 */
public final class Counters {
    private final long count;
    private final long waiting;
    private final long totalNanos;
    private final long longestNanos;
    private final long endedByBudget;

    Counters(int tasks) {
        long[] values = Library.isLoaded() ? Native.counters(tasks) : null;
        if (values == null) {
            values = new long[5];
        }
        count = values[0];
        waiting = values[1];
        totalNanos = values[2];
        longestNanos = values[3];
        endedByBudget = values[4];
    }

    /**
     * Counts the holds that have ended.
     *
     * @return their number
     */
    public long count() {
        return count;
    }

    /**
     * Counts the holds that ended because the process had grown by the
     * {@linkplain Options#memoryBudgetBytes memory budget}.
     *
     * @return their number, which is part of {@link #count}
     */
    public long endedByBudget() {
        return endedByBudget;
    }

    /**
     * Counts the threads that are held now, and so are in no other figure yet.
     *
     * @return their number
     */
    public long waiting() {
        return waiting;
    }

    /**
     * Sums the holds that have ended.
     *
     * @return their length in milliseconds
     */
    public long totalMillis() {
        return TimeUnit.NANOSECONDS.toMillis(totalNanos);
    }

    /**
     * Gives the longest hold that has ended.
     *
     * @return its length in milliseconds
     */
    public long longestMillis() {
        return TimeUnit.NANOSECONDS.toMillis(longestNanos);
    }

    @Override
    public String toString() {
        return count + (count == 1 ? " hold, " : " holds, ") + totalMillis()
                + " ms in all, the longest " + longestMillis() + " ms; " + waiting + " waiting"
                + (endedByBudget == 0 ? "" : "; " + endedByBudget + " ended by the memory budget");
    }
}
