// The JVM turns faults into exceptions, and runs generated code. Usage: java Faults CASE GATE_FILE
import java.io.RandomAccessFile;
import java.util.Random;
import java.util.zip.Deflater;

public class Faults {
  static int recurse(int depth) {
    return recurse(depth + 1) + 1;
  }

  static void compress(byte[] text) {
    Deflater deflater = new Deflater();
    deflater.setInput(text);
    deflater.finish();
    deflater.deflate(new byte[text.length]);
    if (!deflater.finished()) throw new AssertionError("the text did not shrink");
    deflater.end();
  }

  public static void main(String[] arguments) throws Exception {
    byte[] text = new byte[100_000];
    Random random = new Random(1);
    for (int i = 0; i < text.length; i++) text[i] = (byte) random.nextInt(8);
    try (RandomAccessFile gate = new RandomAccessFile(arguments[1], "rw")) {
      for (int turns = 0; turns < 10; ) {
        compress(text);
        try {
          throw new AssertionError(recurse(0));
        } catch (StackOverflowError expected) {
          System.gc();
        }
        int stage = gate.read();
        gate.seek(0);
        if (stage == 'g') turns++;
        else if (stage != 'r') gate.write('r');
        gate.seek(0);
      }
      gate.write('d');
    }
  }
}
