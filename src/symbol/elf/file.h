/*
 * What an ELF file holds beside its symbols. Files are read and never mapped, so one that shrinks
 * can't raise SIGBUS. A damaged file, or a build without libelf, gives less or nothing.
 */
#pragma once

#include "base/buffer.h"
#include "symbol/elf/layout.h"

#include <stdbool.h>

struct elf_facts {
	struct build_id build_id;
	string_id debug_link; /* The name in .gnu_debuglink, */
	uint32_t debug_link_crc; /* and that file's checksum. */
	bool has_symtab;
	bool has_dwarf;
	bool has_mini_debug;
	bool is_go;
	bool is_from_bolt;
};

struct elf_facts elf_read_facts(int fd, struct strings *strings);
void elf_read_sections(int fd, struct strings *strings, struct layout *layout);
/* The value of a symbol in .symtab, or 0. */
uint64_t elf_symbol_address(int fd, const char *name);
/* Whether the sections with `word` in their names, which libdw unpacks whole, are in the limit. */
bool elf_sections_fit(int fd, const char *word);
/* The ELF file inside .gnu_debugdata, unpacked into memory; or -1. */
int elf_open_mini_debug(int fd);

#if HAVE_ELF
#include <gelf.h>

#define MAX_SECTION_BYTES (UINT64_C(1) << 30)
#define AUTO_ELF CLEANUP(elf_file_close) Elf

struct elf_packing {
	uint64_t size; /* When unpacked. */
	uint32_t type; /* ELFCOMPRESS_ZLIB or the like. */
	uint32_t header_size; /* 0 for a section that isn't compressed. */
};

struct elf_packing elf_packing(int fd, Elf *elf, const GElf_Shdr *header);
/* How many bytes of debug sections or unwind tables a file may unpack to. */
uint64_t elf_unpacking_limit(int fd);
/* NULL if it isn't ELF. Every function of libelf accepts that. */
Elf *elf_file_open(int fd);
void elf_file_close(Elf **elf);
/* Steps through the sections, starting from NULL. */
bool elf_next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header);
/* "" if it has none. */
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);
Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header);
bool elf_is_go(Elf *elf);
bool elf_is_from_bolt(Elf *elf);
/* NULL for a section that is larger than the limit or than the file. */
Elf_Data *elf_section_data(Elf_Scn *section);
/* One entry of a string table, which may be far too large to be worth reading whole. */
const char *elf_read_string(int fd, const GElf_Shdr *table, uint64_t index, struct buffer *room);
#endif

/* A copy of an ELF file in memory, or -1. Unless `whole`, code, data and DWARF are left out. */
int file_copy_for_names(int fd, bool whole);
