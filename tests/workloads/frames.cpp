/* A buffer made anew for each frame, and a table that one function reserves and another fills. */
#include <cstddef>
#include <sys/prctl.h>
#include <vector>

#define KEEP __attribute__((noinline))

static const size_t MIB = 1 << 20;
/* glibc always gives a block this large a mapping of its own. */
static const size_t FRAME_BYTES = 36 * MIB;
static const size_t TABLE_BYTES = 8 * MIB;

std::vector<char> table;
/* Setting it last in each function prevents a tail call. */
char *volatile shown;

KEEP void reserve_table()
{
	table.reserve(TABLE_BYTES);
	shown = table.data();
}

KEEP void load_table()
{
	table.resize(TABLE_BYTES, 1);
	shown = table.data();
}

KEEP void draw_frame()
{
	std::vector<char> pixels(FRAME_BYTES, 1);

	shown = pixels.data();
}

int main()
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	reserve_table();
	load_table();
	for (int frame = 0; frame < 4; frame++)
		draw_frame();
}
