// Usage: java Deep LIBRARY. Calls the measurement of signals.cpp as Java frame number 40. Each frame is another method.
public class Deep {
  public static void main(String[] arguments) {
    System.load(arguments[0]);
    f2();
  }

  static void f2() { f3(); }
  static void f3() { f4(); }
  static void f4() { f5(); }
  static void f5() { f6(); }
  static void f6() { f7(); }
  static void f7() { f8(); }
  static void f8() { f9(); }
  static void f9() { f10(); }
  static void f10() { f11(); }
  static void f11() { f12(); }
  static void f12() { f13(); }
  static void f13() { f14(); }
  static void f14() { f15(); }
  static void f15() { f16(); }
  static void f16() { f17(); }
  static void f17() { f18(); }
  static void f18() { f19(); }
  static void f19() { f20(); }
  static void f20() { f21(); }
  static void f21() { f22(); }
  static void f22() { f23(); }
  static void f23() { f24(); }
  static void f24() { f25(); }
  static void f25() { f26(); }
  static void f26() { f27(); }
  static void f27() { f28(); }
  static void f28() { f29(); }
  static void f29() { f30(); }
  static void f30() { f31(); }
  static void f31() { f32(); }
  static void f32() { f33(); }
  static void f33() { f34(); }
  static void f34() { f35(); }
  static void f35() { f36(); }
  static void f36() { f37(); }
  static void f37() { f38(); }
  static void f38() { f39(); }
  static void f39() { measure(); }
  static native void measure();
}
