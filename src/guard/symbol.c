#include "guard/symbol.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

static struct link_map *object_of(const void *address)
{
    struct link_map *object = NULL;
    Dl_info unused;

    return dladdr1(address, &unused, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

static void *find_in(const struct link_map *object, const char *name)
{
    void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = handle ? dlsym(handle, name) : NULL;

    if (handle)
        dlclose(handle);
    return symbol;
}

void *rs_symbol_next(const char *name)
{
    static const char here;
    const struct link_map *guard = object_of(&here);
    void *symbol = dlsym(RTLD_NEXT, name);

    for (const struct link_map *object = guard; object && !symbol; object = object->l_next)
        symbol = object == guard ? NULL : find_in(object, name);
    /* The program must not take our misses for its own. */
    dlerror();
    return symbol;
}

void *rs_open_mpi_parameter(const char *framework, const char *component, const char *name)
{
    int (*find)(const char *, const char *, const char *, const char *) =
        (__typeof__(find))rs_symbol_next("mca_base_var_find");
    int (*get)(int, const void *, void *, const char **) =
        (__typeof__(get))rs_symbol_next("mca_base_var_get_value");
    int index = find && get ? find(NULL, framework, component, name) : -1;
    void *value = NULL;

    return index >= 0 && get(index, &value, NULL, NULL) == 0 ? value : NULL;
}
