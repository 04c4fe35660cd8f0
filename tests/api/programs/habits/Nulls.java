// The JVM finds null pointers and overflows of the stack by their faults.
class Nulls {
    static int dive(int depth) { return dive(depth + 1) + 1; }

    public static void main(String[] arguments) {
        int sum = 0;
        for (int i = 0; i < 100000; i++) {
            try {
                sum += (i % 20000 == 19999 ? null : "text").length();
            } catch (NullPointerException error) {
                sum++;
            }
        }
        try {
            dive(0);
        } catch (StackOverflowError error) {
            System.gc();
            System.out.println(sum);
        }
    }
}
