// Functions that differ only in their parameters, and others that have no linkage names.
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static const long page = sysconf(_SC_PAGESIZE);

static inline __attribute__((always_inline)) void touch(volatile void *pages, long count)
{
	for (long i = 0; i < count; i++)
		static_cast<volatile char *>(pages)[i * page] = 1;
}

APART static void *fresh(long count)
{
	void *pages = mmap(nullptr, count * page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, count * page, MADV_NOHUGEPAGE);
	return pages;
}

namespace store {
struct Table {
	APART Table() { touch(fresh(10), 10); }
	APART Table(const Table &) { touch(fresh(20), 20); }
	APART void operator()(int) { touch(fresh(30), 30); }
	APART void operator()(int) const { touch(fresh(40), 40); }
	APART void grow(long count) { touch(fresh(count), count); }
};

namespace {
inline __attribute__((always_inline)) void hidden(void *pages) { touch(pages, 80); }
}
}

APART void fill(char *pages, int count) { touch(pages, count); }
APART void fill(store::Table *pages) { touch(pages, 70); }

int main()
{
	store::Table table;
	const store::Table copy(table);

	table(0);
	copy(0);
	table.grow(50);
	fill(static_cast<char *>(fresh(60)), 60);
	fill(static_cast<store::Table *>(fresh(70)));
	store::hidden(fresh(80));
}
