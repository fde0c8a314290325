/* What src/openmpi/abi.h declares, against Open MPI 4's own headers and those of PMIx. */
#include <ompi_config.h>

#include <dlfcn.h>
#include <ompi/communicator/communicator.h>
#include <ompi/mca/coll/coll.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/message/message.h>
#include <ompi/proc/proc.h>
#include <opal/datatype/opal_datatype.h>
#include <opal/mca/pmix/pmix.h>
#include <pmix_common.h>

#include "../unit/unit.h"
#include "openmpi/object.h"

#define SAME(ours, field, theirs, their_field)                                    \
    _Static_assert(offsetof(struct ours, field) == offsetof(theirs, their_field), \
                   #ours "." #field " has moved")
#define SAME_SIZE(ours, theirs) \
    _Static_assert(sizeof(struct ours) == sizeof(theirs), #ours " has another size")
#define EQUAL(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours " differs")

EQUAL(RS_MPI_ANY, MPI_ANY_SOURCE);
EQUAL(RS_MPI_ANY, MPI_ANY_TAG);
EQUAL(RS_MPI_UNDEFINED, MPI_UNDEFINED);
EQUAL(RS_MPI_ERR_BUFFER, MPI_ERR_BUFFER);
EQUAL(RS_MPI_ERR_TRUNCATE, MPI_ERR_TRUNCATE);
EQUAL(RS_MPI_ERR_OTHER, MPI_ERR_OTHER);
EQUAL(RS_MPI_ERR_IN_STATUS, MPI_ERR_IN_STATUS);
EQUAL(RS_MPI_ERR_PENDING, MPI_ERR_PENDING);
EQUAL(RS_MPI_ERR_NO_MEM, MPI_ERR_NO_MEM);
EQUAL(RS_OMPI_ERR_UNREACH, OMPI_ERR_UNREACH);
EQUAL(RS_OMPI_ACTIVE, OMPI_REQUEST_ACTIVE);
EQUAL(RS_OMPI_INACTIVE, OMPI_REQUEST_INACTIVE);
EQUAL(RS_OMPI_PML_REQUEST, OMPI_REQUEST_PML);
EQUAL(RS_OMPI_CONTIGUOUS, OPAL_DATATYPE_FLAG_CONTIGUOUS);
EQUAL(RS_OMPI_NO_GAPS, OPAL_DATATYPE_FLAG_NO_GAPS);
EQUAL(RS_OMPI_INTERCOMM, OMPI_COMM_INTER);
EQUAL(RS_OMPI_SYNCHRONOUS, MCA_PML_BASE_SEND_SYNCHRONOUS);
EQUAL(RS_OMPI_BUFFERED, MCA_PML_BASE_SEND_BUFFERED);
EQUAL(RS_OMPI_STANDARD, MCA_PML_BASE_SEND_STANDARD);
EQUAL(RS_OMPI_BYTES, OPAL_BYTE_OBJECT);
EQUAL(RS_PMIX_BYTES, PMIX_BYTE_OBJECT);
EQUAL(RS_PMIX_GLOBAL, PMIX_GLOBAL);
EQUAL(RS_PMIX_GLOBAL, OPAL_PMIX_GLOBAL);

SAME_SIZE(rs_ompi_class, opal_class_t);
SAME(rs_ompi_class, initialized, opal_class_t, cls_initialized);
SAME(rs_ompi_class, destructors, opal_class_t, cls_destruct_array);
SAME(rs_ompi_object, references, opal_object_t, obj_reference_count);
SAME_SIZE(rs_ompi_status, MPI_Status);
SAME(rs_ompi_status, error, MPI_Status, MPI_ERROR);
SAME(rs_ompi_status, cancelled, MPI_Status, _cancelled);
SAME_SIZE(rs_ompi_request, ompi_request_t);
SAME(rs_ompi_request, kind, ompi_request_t, req_type);
SAME(rs_ompi_request, status, ompi_request_t, req_status);
SAME(rs_ompi_request, complete, ompi_request_t, req_complete);
SAME(rs_ompi_request, state, ompi_request_t, req_state);
SAME(rs_ompi_request, persistent, ompi_request_t, req_persistent);
SAME(rs_ompi_request, fortran_index, ompi_request_t, req_f_to_c_index);
SAME(rs_ompi_request, start, ompi_request_t, req_start);
SAME(rs_ompi_request, free, ompi_request_t, req_free);
SAME(rs_ompi_request, cancel, ompi_request_t, req_cancel);
SAME(rs_ompi_request, callback, ompi_request_t, req_complete_cb);
SAME(rs_ompi_request, comm, ompi_request_t, req_mpi_object);
SAME(rs_ompi_sync, status, ompi_wait_sync_t, status);
SAME(rs_ompi_sync, condition, ompi_wait_sync_t, condition);
SAME(rs_ompi_sync, lock, ompi_wait_sync_t, lock);
SAME(rs_ompi_sync, signaling, ompi_wait_sync_t, signaling);
SAME(rs_ompi_message, fortran_index, ompi_message_t, m_f_to_c_index);
SAME(rs_ompi_message, comm, ompi_message_t, comm);
SAME(rs_ompi_message, size, ompi_message_t, count);
SAME(rs_ompi_datatype, flags, opal_datatype_t, flags);
SAME(rs_ompi_datatype, size, opal_datatype_t, size);
SAME(rs_ompi_datatype, true_lower, opal_datatype_t, true_lb);
SAME(rs_ompi_datatype, lower, opal_datatype_t, lb);
SAME(rs_ompi_datatype, upper, opal_datatype_t, ub);
SAME(rs_ompi_process, name, opal_proc_t, proc_name);
SAME(rs_ompi_name, rank, opal_process_name_t, vpid);
SAME(rs_ompi_group, size, ompi_group_t, grp_proc_count);
SAME(rs_ompi_group, rank, ompi_group_t, grp_my_rank);
SAME(rs_ompi_group, members, ompi_group_t, grp_proc_pointers);
SAME(rs_ompi_component, name, mca_base_component_t, mca_component_name);
SAME(rs_ompi_component, framework_version, mca_base_component_t, mca_type_major_version);
SAME(rs_ompi_component, close, mca_base_component_t, mca_close_component);
SAME(rs_ompi_pml_component, finalize, mca_pml_base_component_t, pmlm_finalize);
SAME(rs_ompi_coll_component, query, mca_coll_base_component_t, collm_comm_query);
SAME(rs_ompi_pml_life, enable, mca_pml_base_module_t, pml_enable);
SAME(rs_ompi_pml_life, remove_comm, mca_pml_base_module_t, pml_del_comm);
EQUAL(sizeof(struct rs_ompi_pml_life) + offsetof(struct rs_ompi_pml_calls, dump),
      offsetof(mca_pml_base_module_t, pml_dump));
SAME(rs_ompi_waits, one, ompi_request_fns_t, req_wait);
SAME(rs_ompi_waits, some, ompi_request_fns_t, req_wait_some);
SAME(rs_ompi_coll_module, calls[RS_OMPI_BARRIER], mca_coll_base_module_t, coll_barrier);
SAME(rs_ompi_coll_module, calls[RS_OMPI_SCATTERV], mca_coll_base_module_t, coll_scatterv);
EQUAL(RS_OMPI_REDUCE_SCATTER_BLOCK * sizeof(struct rs_ompi_coll_choice),
      offsetof(mca_coll_base_comm_coll_t, coll_reduce_scatter_block));
SAME(rs_ompi_value, key, opal_value_t, key);
SAME(rs_ompi_value, type, opal_value_t, type);
SAME(rs_ompi_value, data.bytes, opal_value_t, data.bo.bytes);
SAME(rs_ompi_pmix, put, opal_pmix_base_module_t, put);
SAME(rs_ompi_pmix, get, opal_pmix_base_module_t, get);
SAME(rs_pmix_process, rank, pmix_proc_t, rank);
SAME_SIZE(rs_pmix_info, pmix_info_t);
SAME(rs_pmix_info, type, pmix_info_t, value.type);
SAME(rs_pmix_info, number, pmix_info_t, value.data.integer);
EQUAL(RS_PMIX_INT, PMIX_INT);
SAME_SIZE(rs_pmix_value, pmix_value_t);
SAME(rs_pmix_value, size, pmix_value_t, data.bo.size);

static void communicator_fields_are_found(void **state)
{
    char reason[RS_LINE_SIZE];

    (void)state;
    assert_non_null(dlopen("libmpi.so.40", RTLD_NOW));
    assert_true(rs_ompi_load(reason));
    assert_int_equal(rs_ompi.layout.index, offsetof(ompi_communicator_t, c_contextid));
    assert_int_equal(rs_ompi.layout.flags, offsetof(ompi_communicator_t, c_flags));
    assert_int_equal(rs_ompi.layout.local_group, offsetof(ompi_communicator_t, c_local_group));
    assert_int_equal(rs_ompi.layout.remote_group, offsetof(ompi_communicator_t, c_remote_group));
    assert_int_equal(rs_ompi.layout.pml, offsetof(ompi_communicator_t, c_pml_comm));
    assert_int_equal(rs_ompi.layout.collectives, offsetof(ompi_communicator_t, c_coll));
}

static void a_packed_name_is_read(void **state)
{
    const opal_process_name_t name = {.jobid = 0xabcd0102, .vpid = 70000};
    _Atomic(struct rs_ompi_process *) member = (void *)ompi_proc_name_to_sentinel(name);
    struct rs_ompi_name read = rs_ompi_member_name(&(struct rs_ompi_group){.members = &member}, 0);

    (void)state;
    assert_int_equal(read.job, name.jobid);
    assert_int_equal(read.rank, name.vpid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(communicator_fields_are_found),
        cmocka_unit_test(a_packed_name_is_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
