public class Hot {
    static int hotFib(int n) {
        return n < 2 ? n : hotFib(n - 1) + hotFib(n - 2);
    }

    public static void main(String[] arguments) {
        System.out.println(hotFib(40));
    }
}
