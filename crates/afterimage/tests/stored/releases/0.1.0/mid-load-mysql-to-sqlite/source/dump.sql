CREATE TABLE `checking` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` text DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO checking VALUES ('0', '12499580', '8', 'mmmmmmmm');
INSERT INTO checking VALUES ('1', '12499584', '7', 'mmmmmmm');
CREATE TABLE `journal` (
  `transfer` bigint(20) DEFAULT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `note` longtext DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO journal VALUES ('1', '101', '@X_TIMES_200000@');
INSERT INTO journal VALUES ('2', '102', '@X_TIMES_200000@');
INSERT INTO journal VALUES ('3', '103', '@X_TIMES_200000@');
INSERT INTO journal VALUES ('4', '104', '@X_TIMES_200000@');
INSERT INTO journal VALUES ('5', '105', '@X_TIMES_200000@');
INSERT INTO journal VALUES ('6', '106', '@X_TIMES_200000@');
INSERT INTO journal VALUES ('7', '107', '@X_TIMES_200000@');
INSERT INTO journal VALUES ('8', '108', '@X_TIMES_200000@');
CREATE TABLE `savings` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` text DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO savings VALUES ('0', '12500836', '8', 'mmmmmmmm');
INSERT INTO savings VALUES ('1', '12500000', '0', '');
