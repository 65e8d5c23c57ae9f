// Usage: java Work MODE [ROUNDS [GATE]]. Prints "ready", and does that many rounds of one kind of work, or never ends.
// With a GATE, it waits for that file first, and afterwards prints "done" and stays.
// A method whose name has an underscore is called only by the method that is named like the part before its last one.
// So any stack tells whether it is right.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.security.MessageDigest;
import java.util.concurrent.CountDownLatch;
import java.util.zip.Deflater;

public class Work {
  static volatile long sink;

  public static void main(String[] arguments) throws Exception {
    long rounds = arguments.length > 1 ? Long.parseLong(arguments[1]) : Long.MAX_VALUE;
    Runnable round = roundOf(arguments[0]);
    if (arguments.length > 2) {
      System.out.println("ready");
      while (!new java.io.File(arguments[2]).exists()) Thread.sleep(5);
    }
    Thread worker = new Thread(() -> repeat(round, rounds), "a worker whose name is long: \u03c0");
    worker.start();
    worker.join();
    System.out.println("done");
    if (arguments.length > 2) Thread.sleep(Long.MAX_VALUE);
  }

  static Runnable roundOf(String mode) throws Exception {
    switch (mode) {
      case "split": return Work::split;
      case "inlined": return () -> { for (int i = 0; i < 1000; i++) sink = inlined(sink); };
      case "calls": return Work::calls;
      case "library": return Work::library;
      case "compare": return Work::compare;
      case "garbage": return Work::garbage;
      case "sleep": return Work::sleep;
      case "virtual": return Work::virtual;
      case "churn": return Churn::round;
      default: throw new IllegalArgumentException(mode);
    }
  }

  static void repeat(Runnable round, long rounds) {
    System.out.println("ready");
    for (long i = 0; i < rounds; i++) round.run();
  }

  // 150 ms of CPU time in one method, and 50 ms in another.

  static class Clock {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static long now() { return THREADS.getCurrentThreadCpuTime(); }
  }

  static long spin(long value, long steps) {
    for (long i = 0; i < steps; i++) value = value * 6364136223846793005L + (value >>> 29) + i;
    return value;
  }

  static void split() {
    split_heavy(Clock.now() + 150_000_000);
    split_light(Clock.now() + 50_000_000);
  }

  static void split_heavy(long end) {
    while (Clock.now() < end) sink = spin(sink, 20_000);
  }

  static void split_light(long end) {
    while (Clock.now() < end) sink = spin(sink, 20_000);
  }

  // The same split, in calls so short that all of it becomes one compiled method.

  static long inlined(long value) { return inlined_light(inlined_heavy(value)); }

  static long inlined_heavy(long value) { return spin(value, 3000); }

  static long inlined_light(long value) { return spin(value, 1000); }

  // Little but calls, so that most instructions are in prologues, epilogues, adapters and tables of jumps.

  interface Shape {
    long calls_each_area(long size);
  }

  abstract static class Solid implements Shape {
    abstract long calls_each_volume(long size);

    public long calls_each_area(long size) { return calls_each_area_add(size); }
  }

  static class Cube extends Solid {
    long calls_each_volume(long size) { return size * size * size; }
  }

  static class Ball extends Solid {
    long calls_each_volume(long size) { return calls_each_volume_many(size, 1, 2, 3, 4, 5, 6, 7, 8.0); }
  }

  static class Cone extends Solid {
    synchronized long calls_each_volume(long size) { return size / 3; }
  }

  static final Solid[] SOLIDS = {new Cube(), new Ball(), new Cone()};
  static final RuntimeException FAILURE = new RuntimeException();

  static void calls() {
    for (int i = 0; i < 30_000; i++) sink = calls_each(SOLIDS[i % 3], SOLIDS[(i + 1) % 3], i);
  }

  static long calls_each(Solid solid, Shape shape, long size) {
    try {
      return solid.calls_each_volume(size) + shape.calls_each_area(size) + calls_each_fail(size);
    } catch (RuntimeException failure) {
      return 0;
    }
  }

  static long calls_each_area_add(long size) { return size + 1; }

  static long calls_each_volume_many(long a, long b, long c, long d, long e, long f, long g, long h, double i) {
    return a + b + c + d + e + f + g + h + (long) i;
  }

  static long calls_each_fail(long size) {
    if (size % 1024 == 0) throw FAILURE;
    return size;
  }

  // Stubs, JNI code, and Java that the JVM calls back.

  static final byte[] BYTES = new byte[1 << 14];

  static void library() {
    try {
      library_digest();
      library_deflate();
      library_copy();
      library_sine();
      StackWalker.getInstance().walk(frames -> frames.count());
    } catch (Exception failure) {
      throw new IllegalStateException(failure);
    }
  }

  static void library_digest() throws Exception {
    for (String kind : new String[] {"SHA-256", "SHA-512", "MD5"}) sink = MessageDigest.getInstance(kind).digest(BYTES)[0];
  }

  static void library_deflate() {
    Deflater deflater = new Deflater();
    deflater.setInput(BYTES);
    deflater.finish();
    sink = deflater.deflate(new byte[256]);
    deflater.end();
  }

  static void library_copy() {
    for (int i = 0; i < 200; i++) System.arraycopy(BYTES, 0, BYTES, 1 + i, BYTES.length - 1 - i);
  }

  static void library_sine() {
    for (int i = 0; i < 2000; i++) sink = (long) Math.pow(2, Math.sin(i));
  }

  // The compiler's own code for `compareTo` keeps a word pushed while it loops.

  static final String[] WORDS = {"x".repeat(4000) + "a", "x".repeat(4000) + "b"};

  static void compare() {
    for (int i = 0; i < 30_000; i++) sink = WORDS[i & 1].compareTo(WORDS[~i & 1]);
  }

  // The collector has to copy what lives on for a while.

  static final Object[] KEPT = new Object[1 << 19];

  static void garbage() {
    for (int i = 0; i < KEPT.length; i++) KEPT[(int) (i * 7919L % KEPT.length)] = new long[2];
    System.gc();
  }

  // A thread in each kind of wait.

  static void sleep() {
    Object monitor = new Object();
    synchronized (monitor) {
      new Thread(() -> blocked(monitor), "a thread that is blocked").start();
      new Thread(Work::parked, "a thread that is parked").start();
      try {
        Thread.sleep(Long.MAX_VALUE);
      } catch (InterruptedException interruption) {
        throw new IllegalStateException(interruption);
      }
    }
  }

  static void blocked(Object monitor) {
    synchronized (monitor) { sink++; }
  }

  static void parked() {
    try {
      new CountDownLatch(1).await();
    } catch (InterruptedException interruption) {
      throw new IllegalStateException(interruption);
    }
  }

  // By reflection, so that this compiles for 11.

  static void virtual() {
    try {
      Runnable task = Work::mounted;
      ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    } catch (ReflectiveOperationException | InterruptedException failure) {
      throw new IllegalStateException(failure);
    }
  }

  static void mounted() {
    for (int i = 0; i < 500; i++) mounted_turn();
  }

  static void mounted_turn() {
    sink = spin(sink, 50_000);
    Thread.yield();
  }
}
