// Transposes matrices a tile at a time, so that both the reads and the writes of neighbouring threads are neighbours.

layout(local_size_x = 128) in;

layout(push_constant) uniform Dispatch {
    int first_workgroup;
    int rows;  // of the source
    int columns;
} dispatch;

layout(std430, binding = 0) restrict readonly buffer Source { double source[]; };
layout(std430, binding = 1) restrict writeonly buffer Result { double result[]; };

const int TILE = 32;
shared double tile[TILE][TILE + 1];  // the spare column keeps a column's elements in different banks

void main() {
    int across = (dispatch.columns + TILE - 1) / TILE, down = (dispatch.rows + TILE - 1) / TILE;
    int workgroup = dispatch.first_workgroup + int(gl_WorkGroupID.x), thread = int(gl_LocalInvocationID.x);
    int base = workgroup / (across * down) * dispatch.rows * dispatch.columns;
    int top = workgroup / across % down * TILE, start = workgroup % across * TILE, x = thread % TILE;
    for (int y = thread / TILE; y < TILE; y += 128 / TILE) {
        if (top + y < dispatch.rows && start + x < dispatch.columns) {
            tile[y][x] = source[base + (top + y) * dispatch.columns + start + x];
        }
    }
    barrier();
    for (int y = thread / TILE; y < TILE; y += 128 / TILE) {
        if (start + y < dispatch.columns && top + x < dispatch.rows) {
            result[base + (start + y) * dispatch.rows + top + x] = tile[x][y];
        }
    }
}
