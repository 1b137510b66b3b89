/* Runs a target on the cases in a folder, with any compiler and no libFuzzer. */
#include "base/file.h"
#include "fuzz.h"

#include <glob.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	FUZZ_ASSERT(argc == 2);

	AUTO_FREE char *pattern = string_format("%s/*", argv[1]);
	glob_t cases;

	FUZZ_ASSERT(glob(pattern, 0, NULL, &cases) == 0);
	for (size_t i = 0; i < cases.gl_pathc; i++) {
		AUTO_BUFFER contents = { 0 };

		fprintf(stderr, "case %s\n", cases.gl_pathv[i]);
		FUZZ_ASSERT(fuzz_succeeded(file_read(cases.gl_pathv[i], MIB, &contents)));
		LLVMFuzzerTestOneInput((const uint8_t *)contents.bytes, contents.size);
	}
	globfree(&cases);
	return 0;
}
