#include "symbol/elf_symbols.h"

#if HAVE_ELF
#include <gelf.h>

static Elf *open_elf(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
}

static void read_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
		       struct symbol_table *functions, struct symbol_table *variables)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
		int type = GELF_ST_TYPE(symbol.st_info);

		if (!name || !*name || !symbol.st_size || symbol.st_shndx == SHN_UNDEF)
			continue;

		uint32_t rank = (GELF_ST_BIND(symbol.st_info) != STB_LOCAL) + 2U * (name[0] != '_');

		if (type == STT_FUNC || type == STT_GNU_IFUNC)
			symbol_table_add(functions, symbol.st_value, symbol.st_size, name, rank);
		else if (type == STT_OBJECT)
			symbol_table_add(variables, symbol.st_value, symbol.st_size, name, rank);
	}
}

void elf_read_symbols(int fd, struct symbol_table *functions, struct symbol_table *variables)
{
	Elf *elf = open_elf(fd);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			read_table(elf, section, &header, functions, variables);
	elf_end(elf);
}

void elf_read_sections(int fd, struct strings *strings, struct layout *layout)
{
	Elf *elf = open_elf(fd);
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
			continue;
		/* .tbss has an address but takes no room there. */
		if (header.sh_type == SHT_NOBITS && header.sh_flags & SHF_TLS)
			continue;
		VECTOR_PUSH(&layout->sections,
			    (struct section){
				    header.sh_addr, header.sh_size,
				    strings_add(strings, elf_strptr(elf, names, header.sh_name)) });
	}
	elf_end(elf);
}
#else
void elf_read_symbols(int fd, struct symbol_table *functions, struct symbol_table *variables)
{
}

void elf_read_sections(int fd, struct strings *strings, struct layout *layout)
{
}
#endif
