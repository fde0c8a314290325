#include "openmpi/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "openmpi/object.h"

static bool publish_in_4(const char *key, const void *bytes, size_t size)
{
    const struct rs_ompi_pmix *pmix = rs_ompi_symbol("opal_pmix");
    struct rs_ompi_value *value = rs_ompi_new(rs_ompi_symbol("opal_value_t_class"));

    if (!value)
        return false;
    *value =
        (struct rs_ompi_value){value->item, key, RS_OMPI_BYTES, {(int32_t)size, (void *)bytes}};

    int error = pmix->put(RS_PMIX_GLOBAL, value);
    *value = (struct rs_ompi_value){.item = value->item};
    rs_ompi_destroy(&value->item.object);
    return !error;
}

bool rs_ompi_publish(const char *key, const void *bytes, size_t size)
{
    int (*put)(uint8_t, const char *, struct rs_pmix_value *) = rs_ompi_symbol("PMIx_Put");
    struct rs_pmix_value value = {.type = RS_PMIX_BYTES, .bytes = (void *)bytes, .size = size};

    if (rs_ompi.major == 4)
        return publish_in_4(key, bytes, size);
    return put && put(RS_PMIX_GLOBAL, key, &value) == 0;
}

static bool look_up_in_4(struct rs_ompi_name name, const char *key, void *bytes, size_t size)
{
    const struct rs_ompi_pmix *pmix = rs_ompi_symbol("opal_pmix");
    struct rs_ompi_value *value = NULL;

    if (pmix->get(&name, key, NULL, &value) || !value)
        return false;

    bool fits = value->type == RS_OMPI_BYTES && (size_t)value->data.size == size;
    if (fits)
        memcpy(bytes, value->data.bytes, size);
    rs_ompi_release(&value->item.object, true);
    return fits;
}

bool rs_ompi_has_all_data(void)
{
    return rs_ompi_flag("opal_pmix_collect_all_data") &&
           !rs_ompi_flag("opal_pmix_base_async_modex");
}

/* Left to itself, PMIx waits for ever for what a rank on another host has not published. Told to
 * answer at once, it misses what such a rank has. */
enum { PATIENCE_SECONDS = 20 };

static bool look_up_in_5(struct rs_ompi_name name, const char *key, bool expected, void *bytes,
                         size_t size)
{
    int (*name_job)(char *, uint32_t) = rs_ompi_symbol("opal_pmix_convert_jobid");
    int (*get)(const struct rs_pmix_process *, const char *, void *, size_t,
               struct rs_pmix_value **) = rs_ompi_symbol("PMIx_Get");
    struct rs_pmix_process process = {.rank = name.rank};
    struct rs_pmix_info limit = {"pmix.timeout", .type = RS_PMIX_INT, .number = PATIENCE_SECONDS};
    struct rs_pmix_value *value = NULL;

    if (!name_job || !get || name_job(process.job, name.job) ||
        get(&process, key, expected ? NULL : &limit, !expected, &value) || !value)
        return false;

    bool fits = value->type == RS_PMIX_BYTES && value->size == size;
    if (fits)
        memcpy(bytes, value->bytes, size);
    if (value->type == RS_PMIX_BYTES)
        free(value->bytes);
    free(value);
    return fits;
}

bool rs_ompi_look_up(struct rs_ompi_name name, const char *key, bool expected, void *bytes,
                     size_t size)
{
    return rs_ompi.major == 4 ? look_up_in_4(name, key, bytes, size)
                              : look_up_in_5(name, key, expected, bytes, size);
}
