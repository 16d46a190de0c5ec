/* The vdso of this process. */
#include "symbols/vdso.h"

#include <elf.h>
#include <sys/auxv.h>

bool vdso_image(const void **ret, size_t *ret_size)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header || !header->e_shnum)
		return false;
	*ret = header;
	*ret_size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	return true;
}
