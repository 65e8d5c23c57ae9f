// Loads a class, runs it until it is compiled, deoptimizes it and drops it, over and over. All have the same bytes but
// for a number, so the JVM puts them where earlier ones were. Number N is always called from the method `laneK`, where K
// is N modulo 7, so a name that is left over from an earlier class shows.
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

public class Churn {
  public static class Made0000000 implements LongUnaryOperator {
    public long applyAsLong(long value) {
      for (int i = 0; i < 20; i++) value = value < 0 ? -inner0000000(value) : inner0000000(value) >>> 1;
      return value;
    }

    static long inner0000000(long value) { return value * 6364136223846793005L + new long[4].length; }
  }

  static class Loader extends ClassLoader {
    Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
  }

  static String pattern;
  static int number;
  static volatile long sink;

  static void round() {
    try {
      if (pattern == null) pattern = readPattern();
      String digits = Integer.toString(10_000_000 + ++number).substring(1);
      byte[] bytes = pattern.replace("0000000", digits).getBytes(StandardCharsets.ISO_8859_1);
      runInLane((LongUnaryOperator) new Loader().define(bytes).getConstructor().newInstance());
    } catch (IOException | ReflectiveOperationException failure) {
      throw new IllegalStateException(failure);
    }
    if (number % 5 == 0) System.gc();
  }

  static String readPattern() throws IOException {
    return new String(Churn.class.getResourceAsStream("Churn$Made0000000.class").readAllBytes(), StandardCharsets.ISO_8859_1);
  }

  static void runInLane(LongUnaryOperator made) {
    switch (number % 7) {
      case 0: lane0(made); break;
      case 1: lane1(made); break;
      case 2: lane2(made); break;
      case 3: lane3(made); break;
      case 4: lane4(made); break;
      case 5: lane5(made); break;
      default: lane6(made);
    }
  }

  static void lane0(LongUnaryOperator made) { use(made); }
  static void lane1(LongUnaryOperator made) { use(made); }
  static void lane2(LongUnaryOperator made) { use(made); }
  static void lane3(LongUnaryOperator made) { use(made); }
  static void lane4(LongUnaryOperator made) { use(made); }
  static void lane5(LongUnaryOperator made) { use(made); }
  static void lane6(LongUnaryOperator made) { use(made); }

  // The last calls take a branch that the compiler has never seen taken.
  static void use(LongUnaryOperator made) {
    for (int i = 100_000; i > -100; i--) sink = made.applyAsLong(i);
  }
}
