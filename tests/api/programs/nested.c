// nested DEPTH ROUNDS: recurses that deep, that many times.
#include <stdlib.h>

static int descend(int depth)
{
	return depth ? descend(depth - 1) + 1 : 0;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (int round = atoi(argv[2]); round > 0; round--)
		descend(atoi(argv[1]));
	return 0;
}
