// Tests name these lines by their comments.
volatile int sink;

static inline __attribute__((always_inline)) void tally(int amount)
{
	sink += amount; // inlined
	sink ^= 1;
}

__attribute__((noinline)) void spin(int turns)
{
	for (int i = 0; i < turns; i++)
		sink++; // spins
}

__attribute__((noinline)) int twice(int value)
{
	return 2 * value + sink; // doubles
}

int main(void)
{
	sink = 1;     // first
	spin(100000); // long
	for (int i = 0; i < 5; i++) {
		sink = twice(i) + twice(sink); // calls
		tally(i);		       // inlines
	}
	return 0; // last
}
