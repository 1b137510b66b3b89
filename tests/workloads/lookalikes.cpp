/* The user's own functions, with names and lines like those of the code that is passed over. */
#include <cstring>
#include <functional>
#include <sys/mman.h>
#include <sys/prctl.h>

#define KEEP __attribute__((noinline))

constexpr long BYTES = 8 << 20;

static char *fresh()
{
	return static_cast<char *>(
		mmap(nullptr, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* Through a pointer, so that it is a call, and not the function's last act. */
static void *(*volatile set)(void *, int, size_t) = memset;
#define FILL() (set(fresh(), 1, BYTES) != nullptr)

namespace core
{
KEEP bool fills()
{
	return FILL(); /* core::fills */
}
}

namespace alloc::pool
{
KEEP bool grows()
{
	return FILL(); /* alloc::pool::grows */
}
}

struct Key {};

template <> struct std::hash<Key> {
	KEEP size_t operator()(Key) const
	{
		return FILL(); /* std::hash<Key>::operator() */
	}
};

bool has_the_librarys_line();

int main()
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	return !(core::fills() && alloc::pool::grows() && std::hash<Key>()(Key()) &&
		 has_the_librarys_line());
}

/* As where an optimiser merges two inlined calls, and keeps only their line. */
KEEP bool has_the_librarys_line()
{
#line 100 "/usr/include/c++/12/bits/stl_vector.h"
	return FILL();
}
