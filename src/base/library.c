#include "base/library.h"

#include <dlfcn.h>

struct error *library_load(const char *file, const char *package, const struct library_symbol *symbols, size_t count)
{
	/* A script language's extension modules look for its symbols among the global ones. */
	void *library = dlopen(file, RTLD_NOW | RTLD_GLOBAL);

	for (size_t i = 0; library && i < count; i++)
		if (!(*symbols[i].pointer = dlsym(library, symbols[i].name)))
			library = NULL;
	return library ? NULL : error_new("%s; install the package %s", dlerror(), package);
}
