package mainspring;

/** Loads the one native library whose stage Java uses. */
final class Library {
    private static final String DEFAULT_NAME = "mainspring_jni";

    private static volatile String loadedName;

    private Library() {}

    /** Whether the functions of {@link Native} may be called. Once true, it stays so. */
    static boolean isLoaded() {
        return loadedName != null;
    }

    /** The library in use, or else the one that comes with the jar. */
    static String usualName() {
        return isLoaded() ? loadedName : DEFAULT_NAME;
    }

    /** Returns null if the library of this name is now in use, and otherwise why not. */
    static String load(String name) {
        if (isLoaded()) {
            return name.equals(loadedName)
                    ? null
                    : problem(name, "was not loaded, since " + loadedName + " is in use");
        }
        try {
            System.loadLibrary(name);
        } catch (LinkageError | IllegalArgumentException | SecurityException error) {
            return problem(name, "cannot be loaded: " + error.getMessage());
        }
        try {
            if (!Native.bind(Native.PROTOCOL)) {
                return problem(name, "was built for another version of this jar");
            }
        } catch (UnsatisfiedLinkError error) {
            return problem(name, "does not contain the crate mainspring-jni");
        } catch (NoSuchMethodError error) {
            return problem(name, "needs a method that was removed: " + error.getMessage());
        }
        loadedName = name;
        return null;
    }

    private static String problem(String name, String what) {
        return "the native library " + name + " " + what;
    }
}
