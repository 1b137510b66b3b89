/*
 * copied_code mmap|mremap: replaces a page of its code with an anonymous copy, as programs do that
 * want their code in huge pages. The function there then takes 64 faults.
 */
#include "pages.h"

enum { MAX_PAGE = 65536 };

#define PAGED_WRITER(name) __attribute__((section(#name "s"), aligned(MAX_PAGE))) WRITER(name)

/* Its own alignment and the next one's leave it alone in its page. */
PAGED_WRITER(copied_function)
PAGED_WRITER(next_function)

int main(int argc, char **argv)
{
	char *code = (char *)copied_function - (size_t)copied_function % PAGE;
	char *copy = fresh_pages(1);

	MUST(argc == 2);
	memcpy(copy, code, PAGE);
	if (strcmp(argv[1], "mremap") == 0) {
		MUST(mprotect(copy, PAGE, PROT_READ | PROT_EXEC) == 0);
		MUST(mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
	} else {
		MUST(mmap(code, PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == code);
		memcpy(code, copy, PAGE);
		MUST(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
	}
	__builtin___clear_cache(code, code + PAGE);
	copied_function(fresh_pages(64), 64, PAGE);
	return 0;
}
