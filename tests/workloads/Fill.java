// Writes 10,000 new pages from a compiled method, and prints "pid" and its number.
import java.lang.reflect.Field;
import sun.misc.Unsafe;

public class Fill {
    static final int PAGE = 4096, PAGES = 10000, CALLS_TO_COMPILE = 30000;

    static void touch(Unsafe memory, long start, int pages) {
        for (long page = 0; page < pages; page++)
            memory.putByte(start + page * PAGE, (byte) 1);
    }

    public static void main(String[] arguments) throws ReflectiveOperationException {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe memory = (Unsafe) field.get(null);
        long start = memory.allocateMemory((long) PAGES * PAGE);

        System.out.println("pid " + ProcessHandle.current().pid());
        for (int i = 0; i < CALLS_TO_COMPILE; i++)
            touch(memory, start, 2);
        touch(memory, start, PAGES);
    }
}
