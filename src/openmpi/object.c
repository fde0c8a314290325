#include "openmpi/object.h"

#include <stdlib.h>

void *rs_ompi_new(struct rs_ompi_class *class)
{
    struct rs_ompi_object *object = calloc(1, class->size);

    if (!object)
        return NULL;
    if (class->initialized != *rs_ompi.class_epoch)
        rs_ompi.initialize_class(class);
    object->class = class;
    atomic_init(&object->references, 1);
    for (size_t i = 0; class->constructors[i]; i++)
        class->constructors[i](object);
    return object;
}

void rs_ompi_destroy(struct rs_ompi_object *object)
{
    for (void (**destructor)(void *) = object->class->destructors; *destructor; destructor++)
        (*destructor)(object);
    free(object);
}

struct rs_ompi_name rs_ompi_member_name(const struct rs_ompi_group *group, int rank)
{
    const struct rs_ompi_process *member = atomic_load(&group->members[rank]);
    uint64_t packed = (uintptr_t)member;

    if (!(packed & 1))
        return member->name;
    return (struct rs_ompi_name){(uint32_t)((packed & 0xffff0000) | (packed & 0xffff) >> 1),
                                 (uint32_t)(packed >> 32)};
}
