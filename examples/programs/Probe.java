import java.util.HashMap;
import java.util.Random;

/** Fills a hash map of about 80MB, and probes it at random. */
public class Probe {
    public static void main(String[] arguments) {
        final int keys = 1_000_000;
        HashMap<Integer, long[]> table = new HashMap<>();
        for (int key = 0; key < keys; key++)
            table.put(key, new long[] {key});
        Random random = new Random(1);
        long total = 0;
        for (int probe = 0; probe < 2 * keys; probe++)
            total += table.get(random.nextInt(keys))[0]++;
        System.out.println(table.size() + " " + total);
    }
}
