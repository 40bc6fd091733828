from pacman_env.sensors.names import SENSOR_SETS


def careful(observation):
    def rank_direction(direction):
        readings = dict(zip(SENSOR_SETS["conflict"], observation[direction], strict=True))
        is_open = readings["bias"] > 0
        is_safe = readings["options"] > 0
        target = "ghost_1_distance" if readings["ghost_1_edible"] else "pill_distance"
        return is_open, is_safe, -readings[target]

    return max(range(4), key=rank_direction)
