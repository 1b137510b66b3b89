/* Allocates in each way that C++ has, and by the allocator's own functions where it has them. */
#include "owners.h"

#include <dlfcn.h>
#include <new>
#include <string>
#include <vector>

static const std::align_val_t wide{ 256 };

template <typename... Arguments> static inline void *call(const char *name, Arguments... arguments)
{
	return reinterpret_cast<void *(*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

extern "C" {
OWNER(new, operator new(size))
OWNER(array, operator new[](size))
OWNER(nothrow, operator new(size, std::nothrow))
OWNER(aligned, operator new(size, wide))
OWNER(aligned_array, operator new[](size, wide, std::nothrow))
OWNER(vector, (new std::vector<char>(size))->data())
OWNER(string, (new std::string(size - 1, 'x'))->data())
OWNER(own, reinterpret_cast<void *(*)(size_t, int)>(old)(size, 0))
}

/* Checks a block, frees it, and checks that its name has gone. */
#define CHECK(name, old, release)                   \
	do {                                        \
		void *block = by_##name(old, size); \
                                                    \
		expect(block, "by_" #name, size);   \
		release;                            \
		expect(block, "-", 0);              \
	} while (0)

int main(int argc, char **argv)
{
	/* Every allocator keeps a freed block of this size mapped, with no links in its middle. */
	const size_t size = 5 * PAGE;

	without_huge_pages();
	CHECK(new, nullptr, operator delete(block));
	CHECK(new, nullptr, operator delete(block, size));
	CHECK(array, nullptr, operator delete[](block));
	CHECK(array, nullptr, operator delete[](block, size));
	CHECK(nothrow, nullptr, operator delete(block, std::nothrow));
	CHECK(aligned, nullptr, operator delete(block, size, wide));
	CHECK(aligned_array, nullptr, operator delete[](block, wide));
	expect(by_vector(nullptr, size), "by_vector", size);
	expect(by_string(nullptr, size), "by_string", size);
	if (void *own = dlsym(RTLD_DEFAULT, "mallocx"))
		CHECK(own, own, call("sdallocx", block, size, 0));
	if (void *own = dlsym(RTLD_DEFAULT, "tc_malloc"))
		CHECK(own, own, call("tc_free", block));
	if (void *own = dlsym(RTLD_DEFAULT, "mi_malloc"))
		CHECK(own, own, call("mi_free", block));
	if (argc == 1)
		return 0;

	/* A call that throws is over, and doesn't own the next fault. */
	void *unseen = sbrk(static_cast<intptr_t>(4 * PAGE));

	try {
		by_new(nullptr, SIZE_MAX / 4);
	} catch (const std::bad_alloc &) {
		probe(page_in(unseen));
		printf("%ld %p - 0\n", syscall(SYS_gettid), static_cast<void *>(page_in(unseen)));
		return 0;
	}
	return 1;
}
