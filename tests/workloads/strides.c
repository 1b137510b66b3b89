/*
 * strides FILE DENSE STRIDE [WORK]: maps the file, reads every page of its first DENSE bytes, and
 * then one page in every STRIDE bytes. It reads WORK bytes of each, or one.
 */
#include "pages.h"

int main(int count, char **words)
{
	MUST(count >= 4);

	int file = open(words[1], O_RDONLY);
	size_t size = (size_t)lseek(file, 0, SEEK_END), page = PAGE;
	size_t dense = strtoul(words[2], NULL, 0), stride = strtoul(words[3], NULL, 0);
	size_t work = count > 4 ? strtoul(words[4], NULL, 0) : 1;
	const volatile char *bytes = map_pages(size / page, PROT_READ, MAP_PRIVATE, file);

	for (size_t at = 0; at < size; at += at < dense ? page : stride)
		for (size_t i = 0; i < work; i++)
			(void)bytes[at + i];
	return 0;
}
