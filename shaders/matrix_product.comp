// Products of matrices. A workgroup makes a tile of 64 x 64, and each thread 8 rows of 4 elements of it.

#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 128) in;

layout(push_constant) uniform Dispatch {
    int first_workgroup;
    int rows;
    int columns;
    int depth;
    int left_is_transposed;  // held as depth x rows
    int right_is_transposed;
    int zero_wins;  // whether an exact zero times anything is zero
    int three;
} dispatch;

layout(std430, binding = 0) readonly buffer Left { double left[]; };
layout(std430, binding = 1) readonly buffer Right { double right[]; };
layout(std430, binding = 2) restrict buffer Result { double result[]; };

#include "bits.glsl"

const int TILE = 64, STEP = 8;
shared double left_tile[STEP][TILE + 1], right_tile[STEP][TILE + 1];

int matrix;
bool spoiled = false;

double left_at(int row, int k) {
    int place = dispatch.left_is_transposed != 0 ? k * dispatch.rows + row : row * dispatch.depth + k;
    return row < dispatch.rows && k < dispatch.depth ? left[matrix * dispatch.rows * dispatch.depth + place] : 0.0lf;
}

double right_at(int k, int column) {
    int place = dispatch.right_is_transposed != 0 ? column * dispatch.depth + k : k * dispatch.columns + column;
    bool inside = column < dispatch.columns && k < dispatch.depth;
    return inside ? right[matrix * dispatch.columns * dispatch.depth + place] : 0.0lf;
}

// The place in a tile, as (across, along the depth), such that neighbouring threads read neighbouring doubles.
ivec2 place_in_tile(int job, bool depth_is_contiguous) {
    return depth_is_contiguous ? ivec2(job / STEP, job % STEP) : ivec2(job % TILE, job / TILE);
}

int place_of(int row, int column) {
    return (matrix * dispatch.rows + row) * dispatch.columns + column;
}

void finish(int row, int column, double total) {
    if (row >= dispatch.rows || column >= dispatch.columns) return;
    result[place_of(row, column)] = total;
    spoiled = spoiled || is_nan(total);
}

// Only a sum that is NaN can have a term in which a zero should have won.
void mend(int row, int column) {
    if (row >= dispatch.rows || column >= dispatch.columns || !is_nan(result[place_of(row, column)])) return;
    double total = 0.0lf;
    for (int k = 0; k < dispatch.depth; k++) {
        double a = left_at(row, k), b = right_at(k, column);
        total += a == 0.0lf || b == 0.0lf ? 0.0lf : a * b;
    }
    result[place_of(row, column)] = total;
}

void main() {
    int across = (dispatch.columns + TILE - 1) / TILE, down = (dispatch.rows + TILE - 1) / TILE;
    int workgroup = dispatch.first_workgroup + int(gl_WorkGroupID.x), thread = int(gl_LocalInvocationID.x);
    matrix = workgroup / (across * down);
    int top = workgroup / across % down * TILE, start = workgroup % across * TILE;
    int y = thread / 16, x = thread % 16;  // its rows are y + 8 i, and its columns x + 16 j
    dvec4 totals[8];
    [[unroll]] for (int i = 0; i < 8; i++) totals[i] = dvec4(0.0lf);
    for (int first = 0; first < dispatch.depth; first += STEP) {
        for (int job = thread; job < STEP * TILE; job += 128) {
            ivec2 at = place_in_tile(job, dispatch.left_is_transposed == 0);
            left_tile[at.y][at.x] = left_at(top + at.x, first + at.y);
            at = place_in_tile(job, dispatch.right_is_transposed != 0);
            right_tile[at.y][at.x] = right_at(first + at.y, start + at.x);
        }
        barrier();
        for (int k = 0; k < STEP; k++) {
            dvec4 b = dvec4(right_tile[k][x], right_tile[k][x + 16], right_tile[k][x + 32], right_tile[k][x + 48]);
            [[unroll]] for (int i = 0; i < 8; i++) totals[i] = fma(dvec4(left_tile[k][y + 8 * i]), b, totals[i]);
        }
        barrier();
    }
    [[unroll]] for (int i = 0; i < 8; i++) {
        [[unroll]] for (int j = 0; j < 4; j++) finish(top + y + 8 * i, start + x + 16 * j, totals[i][j]);
    }
    if (dispatch.zero_wins != 0 && spoiled) {
        [[dont_unroll]] for (int job = 0; job < 32; job++) mend(top + y + job / 4 * 8, start + x + job % 4 * 16);
    }
}
