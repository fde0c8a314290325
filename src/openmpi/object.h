/* Open MPI's counted objects. */
#ifndef RS_OPENMPI_OBJECT_H
#define RS_OPENMPI_OBJECT_H

#include "openmpi/abi.h"

/* A constructed object with one reference, or NULL. */
void *rs_ompi_new(struct rs_ompi_class *class);
/* For one whose last reference has gone. */
void rs_ompi_destroy(struct rs_ompi_object *object);

/* Returns the new count. `threaded`: threads may be in MPI at once. */
RS_INLINE int32_t rs_ompi_count(struct rs_ompi_object *object, int32_t change, bool threaded)
{
    if (rs_unlikely(threaded))
        return atomic_fetch_add(&object->references, change) + change;

    int32_t count = atomic_load_explicit(&object->references, memory_order_relaxed) + change;
    atomic_store_explicit(&object->references, count, memory_order_relaxed);
    return count;
}

RS_INLINE void rs_ompi_release(struct rs_ompi_object *object, bool threaded)
{
    if (rs_unlikely(rs_ompi_count(object, -1, threaded) == 0))
        rs_ompi_destroy(object);
}

struct rs_ompi_name rs_ompi_member_name(const struct rs_ompi_group *group, int rank);

#endif
