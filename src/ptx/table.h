/* The table of instructions. Each file of handlers ends with its rows, and then one of zeros. */
#ifndef LNT_PTX_TABLE_H
#define LNT_PTX_TABLE_H

#include "ptx/instruction.h"

extern const lnt_ptx_row lnt_ptx_integer_rows[], lnt_ptx_bit_rows[], lnt_ptx_compare_rows[],
    lnt_ptx_float_rows[], lnt_ptx_approximate_rows[], lnt_ptx_convert_rows[], lnt_ptx_move_rows[],
    lnt_ptx_load_rows[], lnt_ptx_atomic_rows[], lnt_ptx_control_rows[], lnt_ptx_lane_rows[],
    lnt_ptx_barrier_rows[], lnt_ptx_mbarrier_rows[], lnt_ptx_group_rows[], lnt_ptx_mma_rows[],
    lnt_ptx_wmma_rows[], lnt_ptx_wgmma_rows[], lnt_ptx_ldmatrix_rows[], lnt_ptx_bulk_rows[];

/* Groups of modifiers that several files have. */
#define BITS "b16|b32|b64"
#define WORD "u32|u64|s32|s64"
#define INTEGER "u16|u32|u64|s16|s32|s64"
#define ROUND "rn|rz|rm|rp"
#define OWN_SHARED "shared|shared::cta"
#define SHARED "shared|shared::cta|shared::cluster"
#define SCOPES "cta|cluster|gpu|sys"

#endif
